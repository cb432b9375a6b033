"""`recollect status` and `doctor`: describe and check this folder's connection and its server."""

import os
import subprocess
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from http.client import HTTPException
from typing import Any, NamedTuple

from recollect_client._commands.output import field, show_result
from recollect_client._hook.session import describe_checkpoints, wants_checkpoints
from recollect_client._hosts.installer import (
    BaseInstaller,
    all_installers,
    installed_hosts,
    package_is_current,
)
from recollect_client._hosts.package import hook_command
from recollect_client._hosts.payloads import object_in
from recollect_client._local import http
from recollect_client._local.autostart import last_failure
from recollect_client._local.connections import Connection
from recollect_client._local.credentials import Credential
from recollect_client._local.git import Remotes
from recollect_client._local.http import Rest
from recollect_client._local.queue import count_events
from recollect_client._local.workspace import find_workspace, require_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path
from recollect_client._shared.terminal import counted, show, show_json
from recollect_client.client import Client

_REQUEST_SECONDS = 10
_RECONNECT = "Run `recollect connect`."


def run_status(options: Namespace) -> int:
    server = options.describe_server() if options.describe_server else None
    status = _connection_status(options.brain) | {"server": server}
    is_connected = bool(status["url"])
    if options.json:
        show_json(status)
    else:
        # Whoever installed everything, yet works on a team's server, has no use for this part.
        if server and (server["database"] or not is_connected):
            show(f"{_server_text(server)}\n")
        show(_client_text(status))
    if is_connected or options.brain or not server:
        return 1 if status["problem"] else 0
    return 0 if server["state"] == "running" else 1


def _connection_status(brain: str | None) -> dict[str, Any]:
    workspace, (waiting, rejected) = find_workspace("."), count_events()
    status: dict[str, Any] = {
        **dict.fromkeys(["url", "brain", "repository", "user", "role", "problem"]),
        "folder": workspace and workspace.root,
        "hosts": installed_hosts(),
        "checkpoints": wants_checkpoints(),
        "queued": waiting,
        "rejected": rejected,
    }
    try:
        client = Client.for_folder(brain=brain)
        status |= {"url": client.url, "brain": client.brain, "repository": client.repository}
        answer = client.status()
        status |= {"user": answer["user"], "role": answer["role"]}
    except RecollectError as error:
        status["problem"] = error.message
    return status


def _client_text(status: dict[str, Any]) -> str:
    queue = f"{counted(status['queued'], 'event')} waiting"
    fields = [
        ("You", status["user"] and f"{status['user']}, a {status['role']}"),
        ("Folder", status["folder"] or "not connected, so sessions here are not captured"),
        ("Repository", status["repository"]),
        ("Hosts", ", ".join(status["hosts"]) or "none has the plugin"),
        ("Checkpoints", describe_checkpoints()),
        ("Queue", queue + (f", {status['rejected']} rejected" if status["rejected"] else "")),
    ]
    if not status["url"]:
        return _section("No Brain is connected here", [*fields, ("Next", status["problem"])])
    problem = status["problem"] and f"{status['problem']}\n`recollect doctor` says more."
    return _section(f"{status['brain']} at {status['url']}", [*fields, ("Problem", problem)])


def _server_text(server: dict[str, Any]) -> str:
    pending, model = server["pending_jobs"], server["model"]
    if model == "off":
        model = "none, so recall goes by words alone"
    elif model and server["semantic"] is not None:
        model += ", ready" if server["semantic"] else ", not ready"
    fields = [
        ("Version", server["version"]),
        ("Runs", ", ".join(server["roles"])),
        ("Data", server["home"]),
        ("Database", server["database"]),
        ("Jobs", None if pending is None else f"{pending:,} pending"),
        ("Model", model),
        ("Next" if server["state"] == "stopped" else "Problem", server["problem"]),
    ]
    where = f" at {server['url']}" if server["url"] else ""
    return _section(f"The server is {server['state']}{where}", fields)


def _section(heading: str, fields: list[tuple[str, Any]]) -> str:
    return "\n".join([heading, *(field(label, text) for label, text in fields if text)])


class Finding(NamedTuple):
    check: str
    # None for a check that was skipped.
    ok: bool | None
    message: str


def run_doctor(options: Namespace) -> int:
    """Check the set-up step by step, and write nothing, here or on the server."""
    findings = [*_ConnectionChecks().findings(), *_host_findings(), _attempt("Queue", _check_queue)]
    is_healthy = all(finding.ok is not False for finding in findings)
    marks = {True: "ok", False: "FAIL", None: "skip"}
    width = max(len(finding.check) for finding in findings) + 2
    text = "\n".join(f"{marks[ok]:<6}{check:<{width}}{message}" for check, ok, message in findings)
    show_result(options, {"ok": is_healthy, "checks": [each._asdict() for each in findings]}, text)
    return 0 if is_healthy else 1


class _ConnectionChecks:
    """The checks from the folder to the Brain, each of which needs those before it."""

    _connection: Connection
    _names: Remotes
    _rest: Rest

    def findings(self) -> Iterator[Finding]:
        failed = ""
        for name, check in (
            ("Folder", self._check_folder),
            ("Server", self._check_server),
            ("Credential", self._check_credential),
            ("Brain", self._check_brain),
            ("Recall", self._check_recall),
            ("Repository", self._check_repository),
        ):
            if failed:
                yield Finding(name, None, f"Fix {failed} first.")
            else:
                yield (finding := _attempt(name, check))
                failed = "" if finding.ok else name

    def _check_folder(self) -> str:
        workspace = require_workspace(os.getcwd())
        self._connection = workspace.connection
        checkout = workspace.checkout
        self._names = checkout.remotes(saves=False) if checkout else Remotes([], [])
        source = ", by the RECOLLECT_ variables" if self._connection.environment_token else ""
        return f"{workspace.root} is connected to {self._connection}{source}."

    def _check_server(self) -> str:
        url = self._connection.url
        http.server_of(url)
        try:
            response = http.post(f"{url}/healthz", {}, None, _REQUEST_SECONDS)
        except (OSError, HTTPException) as error:
            usual = last_failure(url) or "Check your network, or run `recollect up`."
            remedy = http.sandbox_remedy(error) or usual
            raise _failure(f"Cannot reach {url} ({error}). {remedy}") from error
        health = object_in(response.body)
        if (state := health.get("status")) != "ok":
            state = state or f"HTTP {response.status}, which is not Recollect's answer"
            raise _failure(f"{url} says: {state}. Check the address, or tell whoever runs it.")
        return f"{url} answers{'' if health.get('semantic') else ', and recalls by keyword only'}."

    def _check_credential(self) -> str:
        """Try the lasting token as it is, since renewing would write a short-lived one."""
        url, brain, token = self._connection
        remedy = self._connection.sign_in_remedy
        if not (token := token or Credential(self._connection, "agent").read() or ""):
            raise _failure(f"It is missing, or the keychain is locked. Unlock that, or: {remedy}")
        self._rest = Rest(url, brain, token, timeout=_REQUEST_SECONDS)
        try:
            self._rest.call("workspace.list")
        except RecollectError as error:
            if error.status == 401:
                raise _failure(f"The server no longer accepts it. {remedy}") from error
        return "The server accepts it."

    def _check_brain(self) -> str:
        answer = self._rest.call("workspace.list")
        who = f"You are {answer['user']}, a {answer['role']} of {answer['brain']['name']}."
        if answer["role"] == "reader":
            return f"{who} Your sessions are captured once a manager makes you a writer."
        return who

    def _check_recall(self) -> str:
        claims = self._rest.call("memory.list", status="active", limit=1)["items"]
        query = claims[0]["text"] if claims else "How is this project tested?"
        found = self._rest.call("memory.recall", query=query, budget_bytes=100_000)["items"]
        if found:
            return f"It found {counted(len(found), 'item')}."
        if claims:
            url = claims[0]["url"]
            raise _failure(f"It did not find {url}. The portal's Explain page shows why.")
        return "It works. There is nothing to find yet."

    def _check_repository(self) -> str:
        if not self._names.names:
            return "This folder has no remote."
        listing = self._rest.call("repository.list")
        names = {*self._names.names, *self._names.former}
        own = [each for each in listing["items"] if names.intersection(each["aliases"])]
        if not own:
            return f"{self._names.names[0]} is new to the Brain."
        if others := ", ".join(own[0]["look_alikes"]):
            return (
                f"It is {own[0]['key']}, and may be the same as {others}. They share no memory "
                f"until a manager merges them at {listing['url']}"
            )
        return f"It is {own[0]['key']}."


def _host_findings() -> list[Finding]:
    installers = all_installers()
    present = [each for each in installers if each.is_present() or each.is_installed()]
    if not present:
        *others, last = (each.host.title for each in installers)
        remedy = f"Install {', '.join(others)} or {last}, and put it on PATH. Then: {_RECONNECT}"
        return [Finding("Hooks", False, remedy)]
    # A user may leave a host out on purpose, but not all of them.
    checked = [each for each in present if each.is_installed()] or present
    return [
        _attempt(each.host.title, partial(_check_hooks, each))
        if each in checked
        else Finding(each.host.title, None, f"It does not have the plugin. To add it: {_RECONNECT}")
        for each in present
    ]


def _check_hooks(installer: BaseInstaller) -> str:
    if not installer.is_installed():
        raise _failure(f"The plugin is not installed. {_RECONNECT}")
    if not package_is_current():
        raise _failure(f"The plugin is damaged, or from another version or place. {_RECONNECT}")
    if problem := installer.problem():
        raise _failure(problem)
    # An event of no interest: the hook loads all that it needs, and does nothing.
    command = hook_command(installer.host.name)
    result = subprocess.run(command, input="{}", capture_output=True, text=True)
    if result.returncode or result.stderr:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise _failure(f"The hook does not run: {cause}. Install the client again.")
    return "The plugin is installed, and its hook runs."


def _check_queue() -> str:
    folder = client_path()
    if os.path.exists(folder) and not os.access(folder, os.W_OK):
        raise _failure(f"{folder} is not writable, so events are lost. Make it yours.")
    try:
        waiting, rejected = count_events()
    except RecollectError as error:
        raise _failure(f"{error} `recollect flush` replaces a damaged queue.") from error
    if waiting or rejected:
        counts = f"{counted(waiting, 'event')} waiting, and {rejected} rejected."
        raise _failure(f"{counts} `recollect flush` uploads them, or says why it cannot.")
    return "It is empty."


def _attempt(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, check())
    except (RecollectError, OSError) as error:
        return Finding(name, False, str(error))


def _failure(message: str) -> RecollectError:
    return RecollectError("doctor", message)
