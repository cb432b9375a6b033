"""Both distributions, from a wheel and from a git URL, with no checkout within reach."""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path
from urllib.request import urlretrieve

from config.launcher.processes import wait_until
from recollect_client.client import Client
from tests.e2e.installation import CHECKOUT, Environment, build_wheel, copy_checkout, files_in
from tests.plugin.browser import Browser
from tests.plugin.machine import Machine, eventually
from tests.plugin.session import Session, context_of
from tests.support.server import PATIENCE_SECONDS, free_port, remove_database

PASSWORD = "a password for tests"
SERVER_PACKAGES = {"brains", "config", "coordination", "memory", "runners", "skills", "tools"}


def test_both_distributions_install_both_ways_and_do_the_main_job(machine, tmp_path):
    """One scenario, since installing the dependencies is most of its time."""
    source = copy_checkout(tmp_path / "source")
    for folder in ("", "config", "plugin/recollect_client"):
        (source / folder / ".env").write_text("SECRET=local\n")
    machine.git(source, "init")
    machine.git(source, "add", "--all")
    machine.git(source, "commit", "--message", "Release")
    server_wheel = build_wheel(source, tmp_path / "server-wheel")
    client_wheel = build_wheel(source / "plugin", tmp_path / "client-wheel")
    repository = tmp_path / "recollect.git"
    machine.git(tmp_path, "clone", "--bare", source, repository)
    shutil.rmtree(source)
    server_files = inspected(server_wheel, {*SERVER_PACKAGES, "recollect_client"})
    client_files = inspected(client_wheel, {"recollect_client"})
    server, client = Environment(tmp_path / "server"), Environment(tmp_path / "client")

    server.install(server_wheel)
    client.install(client_wheel)

    assert server.missing_imports(modules(server_files)) == set()
    for_runners = re.compile(r"recollect_client/_(runner|shared/upstream)/")
    everyday = [name for name in modules(client_files) if not for_runners.match(name)]
    assert client.missing_imports(everyday) == set()
    assert {"hvac", "mcp"} <= client.missing_imports(modules(client_files))
    do_the_main_job(tmp_path / "from wheels", server, client, client_files)

    server.uninstall("recollect-server")
    client.uninstall("recollect-client")
    # Older versions of pip want a host in a URL that follows a name.
    url = repository.as_uri().replace("file://", "git+file://localhost")
    server.install(url)
    client.install(f"recollect-client[runner] @ {url}#subdirectory=plugin")

    assert client.missing_imports(modules(client_files)) == set()
    do_the_main_job(tmp_path / "from git", server, client, client_files)


def modules(files):
    return [name for name in files if name.endswith(".py")]


def inspected(wheel, packages):
    """Return the packages' files, having checked that the archive holds nothing else."""
    files = files_in(wheel)
    (licence,) = (name for name in files if name.endswith(".dist-info/licenses/LICENSE"))
    assert files[licence] == (CHECKOUT / "LICENSE").read_bytes()
    files = {name: data for name, data in files.items() if ".dist-info/" not in name}
    assert {name.partition("/")[0] for name in files} == packages
    unwanted = re.compile(r"(^|/)(tests/|test_\w+\.py|conftest\.py|\.env|__pycache__)")
    assert [name for name in files if unwanted.search(name)] == []
    return files


def do_the_main_job(home, server, client, client_files):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with closing(Machine(home)) as machine:

        def operate(*arguments):
            settings = (
                *(f"RECOLLECT_PORT={port}", f"RECOLLECT_OWNER_PASSWORD={PASSWORD}"),
                *("RECOLLECT_EMBEDDING_MODEL=off", "RECOLLECT_QUIET_SECONDS=0"),
            )
            result = machine.run("env", *settings, server.recollect, *arguments)
            assert result.returncode == 0, result.stdout + result.stderr
            return result.stdout

        try:
            operate("up", "--detach")
            example = operate("manage", "demo").split()[-1]
            served = look_at_pages(Browser(url, "admin", PASSWORD), example)
            wheel, _ = urlretrieve(served, home / "served.whl")
            assert inspected(wheel, {"recollect_client"}) == client_files
            token = operate("manage", "issue_token", "admin", "team", "--create").split()[-1]
            machine.configure(url, "team", token)
            # So the client's installation has to start the server's.
            operate("stop")
            learn_and_recall(machine, client, Client(url, "team", token))
        finally:
            machine.close()
            operate("stop")
            remove_database(machine.client_folder.parent)


def look_at_pages(browser, brain_url):
    """Return the address of the client's wheel."""
    for address in (brain_url, f"{browser.url}/admin/"):
        assets = set(re.findall(r'"(/static/[^"]+\.(?:css|js))[?"]', browser.open(address)))
        assert {Path(asset).suffix for asset in assets} == {".css", ".js"}
        assert all(browser.open(browser.url + asset) for asset in assets)
    return re.search(r"pipx install --force (\S+whl)", browser.open(f"{brain_url}connect/"))[1]


def learn_and_recall(machine, client, brain):
    clone = machine.repository()
    connected = machine.run(client.recollect, "connect", cwd=clone)
    assert connected.returncode == 0, connected.stderr
    plugin = machine.client_folder / "marketplace/recollect"
    assert (plugin / "opencode.js").stat().st_size
    assert str(client.recollect) in (plugin / "skills/index/SKILL.md").read_text()
    hooks = json.loads((plugin / "hooks/hooks.json").read_text())["hooks"]

    def hook(payload):
        command = hooks[payload["hook_event_name"]][0]["hooks"][0]["command"]
        assert str(client.python) in command
        result = machine.run("sh", "-c", command, stdin=json.dumps(payload))
        assert result.stderr == ""
        return json.loads(result.stdout or "{}")

    session = Session(clone)
    hook(session.prompt("Remember: invoices round half-even"))
    hook(session.stop())
    assert wait_until(lambda: not machine.queued(), PATIENCE_SECONDS)
    eventually(lambda: brain.call("memory.list")["items"])

    def recalled():
        return context_of(hook(Session(clone).prompt("How do invoices round?")))

    assert "half-even" in eventually(recalled)
