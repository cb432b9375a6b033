"""`docker/`, as far as it can be checked without a container engine."""

import re
import shutil
import ssl
import stat
from contextlib import suppress

import httpx2
import pytest

from tests.e2e.installation import CHECKOUT, build_wheel, copy_checkout, files_in
from tests.e2e.stack import Stack
from tests.plugin.machine import eventually
from tests.plugin.session import Session, context_of
from tests.support.server import PATIENCE_SECONDS, free_port


@pytest.fixture
def stack(tmp_path):
    with Stack(tmp_path) as stack:
        yield stack


def published(service):
    return {(port.get("host_ip"), port["published"]) for port in service.get("ports", [])}


def test_the_stack_needs_no_settings_and_only_its_proxy_faces_the_network(stack):
    plain, with_proxy = stack.resolve(), stack.resolve("--profile", "https")

    assert set(plain) == {"secrets", "database", "web", "worker"}
    assert set().union(*map(published, plain.values())) == {("127.0.0.1", "8787")}
    assert published(with_proxy.pop("proxy")) == {(None, "80"), (None, "443")}
    assert with_proxy == plain
    variables = {name for service in plain.values() for name in service.get("environment", {})}
    assert not [name for name in variables if re.search("(PASSWORD|TOKEN|KEY)$", name)]


def test_the_image_has_all_that_it_is_built_from_and_drops_root(tmp_path):
    source, context = copy_checkout(tmp_path / "source"), tmp_path / "context"
    for name in re.findall(r"^!(.+)", (CHECKOUT / ".dockerignore").read_text(), re.M):
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (source / name).is_dir() else shutil.copy)(
            source / name, context / name
        )
    dockerfile = (CHECKOUT / "docker/Dockerfile").read_text()

    in_image = files_in(build_wheel(context, tmp_path / "image"))

    assert in_image == files_in(build_wheel(source, tmp_path / "whole"))
    copied = re.findall(r"^COPY (?:--chmod=\d+ )?([^-]\S*) ", dockerfile, re.M)
    assert {name for name in copied if (context / name).exists()} == set(copied) != set()
    (user,) = re.findall(r"^USER (\d+)$", dockerfile, re.M)
    assert int(user) > 0
    assert f"useradd --uid {user} " in dockerfile


def test_the_stacks_own_commands_serve_a_brain_over_https(stack, machine):
    url = f"https://localhost:{free_port()}"
    (stack.project / ".env").write_text(
        f"COMPOSE_PROFILES=https\nRECOLLECT_PUBLIC_URL={url}\n"
        "RECOLLECT_EMBEDDING_MODEL=off\nRECOLLECT_QUIET_SECONDS=0\n"
    )
    stack.resolve()
    assert not any(map(stack.is_healthy, ("database", "web")))
    for name in ("database", "web", "worker", "proxy"):
        stack.start(name)
    stack.await_health("worker")

    def read_secrets():
        return {path: path.read_text().strip() for path in stack.volume("secrets").iterdir()}

    def recollect(*arguments):
        result = stack.execute("web", "recollect", *arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    secrets = read_secrets()
    assert stack.execute("secrets").returncode == 0
    assert read_secrets() == secrets
    assert {stat.S_IMODE(path.stat().st_mode) for path in secrets} == {0o600}
    password = stack.execute("web", "cat", "/secrets/owner_password").stdout.strip()
    metrics_token = stack.execute("web", "cat", "/secrets/metrics_token").stdout.strip()
    token = recollect("manage", "issue_token", "admin", "shop", "--create").split()[-1]
    recollect("manage", "check", "--deploy", "--fail-level", "WARNING")

    authority = stack.folder / "homes/proxy/caddy/pki/authorities/local/root.crt"
    eventually(authority.exists)
    trust = ssl.create_default_context(cafile=authority)
    options = {"trust_env": False, "follow_redirects": True, "timeout": PATIENCE_SECONDS}
    with httpx2.Client(base_url=url, verify=trust, headers={"Origin": url}, **options) as browser:
        eventually(lambda: answers(browser))
        form = browser.get("/accounts/login/").text
        csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]
        fields = {"login": "admin", "password": password, "csrfmiddlewaretoken": csrf}
        browser.post("/accounts/login/", data=fields)
        page = browser.get("/brains/shop/")
        assert (page.status_code, page.url.path) == (200, "/brains/shop/")
        assert {cookie.secure for cookie in browser.cookies.jar} == {True}
        assert "Strict-Transport-Security" in page.headers  # So it knows that this is HTTPS.
        bearer = {"Authorization": f"Bearer {metrics_token}"}
        assert browser.get("/metrics", headers=bearer).status_code == 200

        machine.configure(url, "shop", token)
        machine.env["SSL_CERT_FILE"] = str(authority)
        session = Session(machine.repository())
        machine.hook(session.prompt("Remember: invoices round half-even"))
        machine.hook(session.stop())
        machine.flush()

        def recalled():
            prompt = Session(session.folder).prompt("How do invoices round?")
            return context_of(machine.hook(prompt))

        assert "half-even" in eventually(recalled)

        mistake = "SELECT no_such_function('half-even')"
        database_url = secrets[stack.volume("secrets") / "database_url"]
        assert "not exist" in stack.execute("web", "psql", database_url, "-c", mistake).stderr
        recollect("backup")
        (backup,) = (stack.volume("data") / "backups").iterdir()
        assert "Restored" in recollect("restore", f"/data/backups/{backup.name}", "--yes")
        assert "half-even" in eventually(recalled)

        assert stack.stop("worker") == stack.stop("web") == 0
        assert not any(map(stack.is_healthy, ("web", "worker")))
        assert browser.get("/brains/shop/?q=half-even").status_code == 502

    logs = "".join(map(stack.log, ("database", "web", "worker", "proxy")))
    assert not [text for text in (*secrets.values(), token, "half-even") if text in logs]


def answers(browser):
    with suppress(httpx2.ConnectError):
        return browser.get("/healthz").is_success
