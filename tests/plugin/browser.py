"""The person's half of pairing, through the server's real pages."""

from http.cookiejar import CookieJar
from urllib.parse import parse_qs, urlencode, urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from tests.support.server import PATIENCE_SECONDS


class Browser:
    def __init__(self, url, username, password):
        self.url = url
        self._cookies = CookieJar()
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(self._cookies))
        self.submit(f"{url}/accounts/login/", login=username, password=password)

    def open(self, url, data=None):
        with self._opener.open(url, data, timeout=PATIENCE_SECONDS) as response:
            return response.read().decode()

    def submit(self, url, **fields):
        self.open(url)
        token = next(cookie.value for cookie in self._cookies if "csrf" in cookie.name)
        return self.open(url, urlencode({"csrfmiddlewaretoken": token, **fields}).encode())

    def decide(self, link, brain, decision):
        address = urlsplit(link)
        (code,) = parse_qs(address.query)["code"]
        page = f"{self.url}{address.path}?{address.query}"
        self.submit(page, code=code, brain=brain, decision=decision)


def connect(machine, folder, browser, brain, *, url=None, decision="approve"):
    command = ["connect", url or browser.url]
    return answer_pairing(machine, command, browser, brain, folder=folder, decision=decision)


def answer_pairing(machine, command, browser, brain, *, folder=None, decision="approve"):
    """Run a command that pairs, and return its exit code and what it printed last."""
    with machine.running(*command, "--no-browser", cwd=folder) as process:
        link = next((line.strip() for line in process.stdout if "://" in line), None)
        assert link, process.stderr.read()
        browser.decide(link, brain, decision)
        output = process.stdout.read() + process.stderr.read()
        return process.wait(PATIENCE_SECONDS), output
