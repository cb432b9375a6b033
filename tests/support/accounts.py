"""Link and use accounts at the connection `demo`, in process."""

from urllib.parse import urlsplit

import httpx2

from recollect_client._shared.upstream.model import text_of_result
from tests.support.hosted import ask_whoami
from tools.connections.sessions import use_link
from tools.models import Connection

ACCOUNT = "/brains/shop/tools/connections/demo/account/"


def consent(browser, user):
    """Begin to link an account, and return the path that the browser is then sent back to."""
    authorizing = browser.post(f"{ACCOUNT}link/")["Location"]
    with httpx2.Client(trust_env=False) as web:
        page = web.get(authorizing).headers["Location"]
        back = urlsplit(web.post(page, data={"user": user}).headers["Location"])
    return f"{back.path}?{back.query}"


def link(person):
    browser = person.browser
    return browser.get(consent(browser, person.user.username), follow=True).text


def whoami(person):
    return text_of_result(
        use_link(Connection.objects.get(name="demo"), person.user.pk, ask_whoami).result
    )


def shown(person):
    return person.api("connection.inspect", name="demo")
