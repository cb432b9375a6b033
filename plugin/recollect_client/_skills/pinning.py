"""`recollect skills install` and `uninstall`."""

import os
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from recollect_client._activity import HostEvent
from recollect_client._callers import Reader
from recollect_client._errors import RecollectError
from recollect_client._plugin import INSTALLERS
from recollect_client._repositories import known_repository
from recollect_client._skills import cache
from recollect_client._skills.copies import Copies
from recollect_client._skills.ledger import all_ledgers, cached_digests
from recollect_client._skills.session import BY_COMMAND, SessionSkills
from recollect_client._terminal import show, show_json
from recollect_client._workspace import Workspace, require_workspace

_LOCK_SECONDS = 10


def install(options: Namespace) -> int:
    workspace, brain = require_workspace(os.getcwd()), Reader()
    found = [name for name, installer in INSTALLERS.items() if installer.is_installed()]
    hosts = {host: _session(host) for host in options.host or found or INSTALLERS}
    items = []
    for host, skills in hosts.items():
        if not skills.is_inside(workspace):
            raise RecollectError("skills", f"{skills.folder} lies outside this repository.")
        with Copies(skills.folder, timeout=_LOCK_SECONDS) as copies:
            wanted = _install(brain, workspace, skills, copies, options.names)
            for name in wanted & copies.copies.keys():
                copies.copies[name]["pinned"] |= options.persist
        brain.call("skills.report", host=host, copies=copies.describe())
        described = [copy for copy in copies.describe() if copy["name"] in wanted]
        items += [copy | {"host": host, "folder": skills.folder} for copy in described]
    _print(items, options, "No skill applies here.")
    return 1 if any(item["state"] == "blocked" for item in items) else 0


def uninstall(options: Namespace) -> None:
    items = []
    for host in INSTALLERS:
        with Copies(_session(host).folder, timeout=_LOCK_SECONDS) as copies:
            names = copies.copies.keys() & (options.names or copies.copies)
            for name in names:
                copies.copies[name]["pinned"] = False
            copies.release(BY_COMMAND)
        if described := [copy for copy in copies.describe() if copy["name"] in names]:
            Reader().call("skills.report", host=host, copies=described)
        items += [copy | {"host": host, "folder": copies.folder} for copy in described]
    _print(items, options, "No such skill is installed in this folder.")


def remove_copies(is_gone: Callable[[str], bool]) -> None:
    """Remove every copy, pinned or not, from the project folders that `is_gone` picks."""
    for ledger in all_ledgers():
        if is_gone(ledger["project"]):
            with Copies(ledger["folder"], timeout=_LOCK_SECONDS) as copies:
                copies.release(*ledger["holders"])
                for name in list(copies.copies):
                    copies.drop(name)


def _session(host: str) -> SessionSkills:
    return SessionSkills(host, HostEvent(BY_COMMAND, os.getcwd(), None, []))


def _install(
    brain: Reader, workspace: Workspace, skills: SessionSkills, copies: Copies, names: list[str]
) -> set[str]:
    repository = known_repository(workspace)
    while True:
        cached = cached_digests()
        manifest = brain.call(
            "skills.sync", repository=repository, environment=workspace.environment, cached=cached
        )
        offered = {bundle["name"] for bundle in manifest["skills"]}
        if unknown := sorted(set(names) - offered):
            raise RecollectError(
                "skills", f"No skill {unknown[0]} applies here. `recollect skills list` shows them."
            )
        for bundle in manifest["skills"]:
            cache.files_of(bundle)
        # A large set comes in several answers.
        if not any(bundle["files"] for bundle in manifest["skills"]):
            break
    chosen = [bundle for bundle in manifest["skills"] if bundle["name"] in (names or offered)]
    skills.install_into(
        copies, {**manifest, "skills": chosen, "elsewhere": [*offered, *manifest["elsewhere"]]}
    )
    return set(names or offered)


def _print(items: list[dict[str, Any]], options: Namespace, if_none: str) -> None:
    words = {
        "pinned": "is pinned in",
        "temporary": "stays until a session ends, in",
        "removed": "was removed from",
        "blocked": "would hide a skill of your own, so it is not in",
    }
    if options.json:
        show_json({"items": items})
        return
    lines = (
        f"{i['name']} (revision {i['revision']}) {words[i['state']]} {i['folder']}" for i in items
    )
    show("\n".join(lines) or if_none)
