"""`recollect status`: this folder's connection and, where one is installed, the local server."""

from argparse import Namespace
from typing import Any

from recollect_client._commands.output import field
from recollect_client._hook.session import describe_checkpoints, wants_checkpoints
from recollect_client._hosts.installer import installed_hosts
from recollect_client._local.queue import count_events
from recollect_client._local.workspace import find_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import counted, show, show_json
from recollect_client.client import Client


def run(options: Namespace) -> int:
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
