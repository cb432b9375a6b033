"""`recollect skills`: list, publish and install the team's skills."""

import os
import threading
import webbrowser
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from recollect_client._commands.output import show_result
from recollect_client._hosts.installer import installed_hosts
from recollect_client._hosts.registry import all_hosts
from recollect_client._local.callers import Person, Reader
from recollect_client._local.connections import Connection
from recollect_client._local.credentials import known_repository
from recollect_client._local.workspace import Workspace, find_workspace, require_workspace
from recollect_client._shared.bundles import as_arguments
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.events import HostEvent
from recollect_client._shared.terminal import can_ask, confirm, show, show_json, tell
from recollect_client._skills import store
from recollect_client._skills.copies import Copies
from recollect_client._skills.session import (
    BY_COMMAND,
    HOLD_REMEDIES,
    SessionSkills,
    download_bundles,
)
from recollect_client._skills.sources import Source, open_repository, sources_at

_LOCK_SECONDS = 10


def list_skills(options: Namespace) -> None:
    answer = Reader().call("skills.list", all=True)
    text = "\n".join(map(_skill_text, answer["items"]))
    show_result(options, answer, text or "This Brain has no skills yet.")


def show_skill(options: Namespace) -> None:
    answer = Reader().call("skills.fetch", name=options.name, path=options.path)
    show_result(options, answer, answer["content"].rstrip("\n"))


def publish(options: Namespace) -> int:
    if options.ref and not options.git:
        raise RecollectError("usage", "--ref needs --git, to say which repository it is in.")
    with ExitStack() as stack:
        find = sources_at
        if options.git:
            find = stack.enter_context(open_repository(options.git, options.ref)).sources_at
        outcomes = _publish_all(
            [source for path in options.paths for source in find(path)], options
        )
    if options.json:
        show_json({"items": outcomes})
    return 1 if any("error" in outcome for outcome in outcomes) else 0


def decide(options: Namespace) -> None:
    arguments = {name: getattr(options, name) for name in ("revision", "to") if name in options}
    skill = Person().call(f"skills.{options.verb}", name=options.name, **arguments)
    show_result(options, skill, _skill_text(skill))


def delete(options: Namespace) -> None:
    person, question = Person(), f"Delete {options.name} and all its revisions, for good?"
    if not (options.yes or (can_ask() and confirm(question))):
        raise RecollectError("refused", "Nothing was deleted. To delete it unasked, pass --yes.")
    skill = person.call("skills.delete", name=options.name)
    show_result(options, skill, f"Deleted {skill['name']}. Hosts lose it with their next prompt.")


def scripts(options: Namespace) -> None:
    """Show or change whether this device gets skills with scripts. Only a browser can opt in."""
    brain = Reader()
    if options.choice == "off":
        # First, so that the copies go even while the server is down.
        store.choose_scripts(brain.connection, wanted=False)
        _remove_scripts(brain.connection)
    answer = brain.call("skills.opt_out" if options.choice == "off" else "skills.scripts")
    if options.choice == "on":
        if not answer["allowed"]:
            raise RecollectError(
                "skills", "This Brain may not publish scripts. An administrator can allow them."
            )
        store.choose_scripts(brain.connection, wanted=True)
    is_wanted = bool(store.scripts_choice(brain.connection))
    is_confirmed = any(device["opted_in"] for device in answer["devices"])
    if not answer["allowed"]:
        text = "This Brain's skills are text only."
    elif not is_wanted:
        text = f"This device gets no skill with scripts. {HOLD_REMEDIES['not_opted_in']}"
    elif is_confirmed:
        text = "This device gets approved skills with scripts, from a session's next prompt on."
    else:
        text = f"To finish, opt in on this page, which an agent cannot do:\n\n    {answer['url']}\n"
    is_on = answer["allowed"] and is_wanted and is_confirmed
    show_result(options, answer | {"installs_scripts": is_on}, text)
    if options.choice == "on" and not (is_confirmed or options.no_browser) and can_ask():
        _open_page(answer["url"])


def install(options: Namespace) -> int:
    workspace, brain = require_workspace(os.getcwd()), Reader()
    hosts = {host: _session(host) for host in options.host or installed_hosts() or all_hosts()}
    items = []
    for host, skills in hosts.items():
        if not skills.is_inside(workspace):
            raise RecollectError("skills", f"{skills.folder} lies outside this repository.")
        with Copies(skills.folder, timeout=_LOCK_SECONDS) as copies:
            wanted = _install(brain, workspace, skills, copies, options.names)
            for name in wanted & copies.copies.keys():
                copies.copies[name]["pinned"] |= options.persist
        brain.call("skills.report", **skills.report_of(copies.describe()))
        described = [copy for copy in copies.describe() if copy["name"] in wanted]
        items += [copy | {"host": host, "folder": skills.folder} for copy in described]
    _show_copies(items, options, "No skill applies here.")
    # A skill that is held back fails the command only if it was asked for by name.
    failures = ("blocked", "held") if options.names else ("blocked",)
    return 1 if any(item["state"] in failures for item in items) else 0


def uninstall(options: Namespace) -> None:
    items = []
    for host in all_hosts():
        skills = _session(host)
        with Copies(skills.folder, timeout=_LOCK_SECONDS) as copies:
            names = copies.copies.keys() & (options.names or copies.copies)
            for name in names:
                copies.copies[name]["pinned"] = False
            copies.release(BY_COMMAND)
        if described := [copy for copy in copies.describe() if copy["name"] in names]:
            Reader().call("skills.report", **skills.report_of(described))
        items += [copy | {"host": host, "folder": copies.folder} for copy in described]
    _show_copies(items, options, "No such skill is installed in this folder.")


def remove_copies(is_gone: Callable[[str], bool]) -> None:
    """Remove every copy, pinned or not, from the project folders that `is_gone` picks."""
    for inventory in store.all_inventories():
        if is_gone(inventory["project"]):
            with Copies(inventory["folder"], timeout=_LOCK_SECONDS) as copies:
                copies.release(*inventory["holders"])
                for name in list(copies.copies):
                    copies.drop(name)


def _remove_scripts(connection: Connection) -> None:
    """Remove the Brain's skills with scripts from all its folders, and from the cache."""
    for inventory in store.all_inventories():
        workspace = None
        with suppress(RecollectError):
            workspace = find_workspace(inventory["project"])
        if workspace is None or workspace.connection == connection:
            with Copies(inventory["folder"], timeout=_LOCK_SECONDS) as copies:
                copies.drop_scripts()
    store.prune_bundles(everything=True)


def _open_page(url: str) -> None:
    if url.startswith(("http://", "https://")):
        # Some browsers do not return until they are closed.
        opening = threading.Thread(target=webbrowser.open, args=[url], daemon=True)
        opening.start()
        opening.join(timeout=3)


def _skill_text(skill: dict[str, Any]) -> str:
    facts = [f"revision {skill['revision']}", skill["status"]]
    facts += [skill["repository"], skill["environment"]]
    if skill["has_scripts"]:
        facts.append("with scripts")
        if skill["live"] != skill["revision"]:
            live = f"revision {skill['live']}" if skill["live"] else "none"
            facts.append(f"not approved (agents get {live})")
    lines = [" ".join(skill["description"].split()), skill.get("held_back")]
    return "\n  ".join([f"{skill['name']}  {', '.join(filter(None, facts))}", *filter(None, lines)])


def _publish_all(sources: list[Source], options: Namespace) -> list[dict[str, Any]]:
    if options.name and len(sources) > 1:
        raise RecollectError("usage", "--name is for one skill, and there are several here.")
    person, outcomes = Person(), []
    # What the Brain would refuse does not leave this machine.
    with_scripts = not options.text_only and person.call("skills.scripts")["allowed"]
    given = {name: getattr(options, name) for name in ("name", "repository", "environment")}
    shared = {name: value or None for name, value in given.items() if value is not None}
    for source in sources:
        try:
            files = as_arguments(source.read(scripts=with_scripts))
            arguments = shared | files | {"origin": source.origin, "text_only": options.text_only}
            outcomes.append({"path": source.path, **_publish(person, arguments, options)})
        except RecollectError as error:
            if error.status in (401, 403) or error.code in ("unreachable", "timeout", "login"):
                raise
            tell(f"{source.path} was not published. {error}")
            outcomes.append({"path": source.path, "error": error.message})
    return outcomes


def _publish(person: Person, arguments: dict[str, Any], options: Namespace) -> dict[str, Any]:
    answer = preview = person.call("skills.publish", **arguments, preview=True)
    name = preview["name"]
    for path, diff in {} if options.json else preview["changes"].items():
        show(f"--- {name}/{path}\n+++ {name}/{path}\n{diff}")
    for warning in preview["warnings"]:
        tell(f"{name}: {warning}")
    outcome = f"{name} would be at revision {preview['revision']}."
    if not options.preview:
        _confirm(preview, options)
        # So that it does not replace a revision which was published while the user was asked.
        base = preview["revision"] - 1 if preview["changed"] else preview["revision"]
        answer = person.call("skills.publish", **arguments, base_revision=base)
        answer["changes"] = preview["changes"]
        verb = "is now" if answer["changed"] else "is unchanged,"
        outcome = f"{name} {verb} at revision {answer['revision']}: {answer['url']}"
    lines = [outcome, ", ".join(answer["files"])]
    if origin := arguments["origin"]:
        lines.append(f"Read from {origin['repository']} at commit {origin['commit']}.")
    if answer["waiting"]:
        lines.append("It has scripts or assets, so agents get it once another manager approves it.")
    if not options.json:
        show("\n  ".join(lines))
    return answer


def _confirm(preview: dict[str, Any], options: Namespace) -> None:
    """Ask before leaving files out and, at a terminal, before replacing a skill."""
    if options.yes:
        return
    if preview["refused"]:
        if not (can_ask() and confirm("Publish the rest?")):
            raise RecollectError("refused", "To publish it without what was refused, pass --yes.")
    elif preview["changes"] and can_ask() and not confirm("Publish these changes?"):
        raise RecollectError("refused", "To publish changes unasked, pass --yes.")


def _session(host: str) -> SessionSkills:
    return SessionSkills(host, HostEvent(BY_COMMAND, os.getcwd(), None, []))


def _install(
    brain: Reader, workspace: Workspace, skills: SessionSkills, copies: Copies, names: list[str]
) -> set[str]:
    """Download and copy the named skills, or all that apply, and return their names."""
    scope = {"repository": known_repository(workspace), "environment": workspace.environment}
    connection = workspace.connection
    manifest = download_bundles(connection, lambda more: brain.call("skills.sync", **scope, **more))
    offered = {bundle["name"] for bundle in manifest["skills"]}
    known = offered | {each["name"] for each in manifest["held"]}
    if unknown := sorted(set(names) - known):
        raise RecollectError(
            "skills", f"No skill {unknown[0]} applies here. `recollect skills list` shows them."
        )
    chosen = [bundle for bundle in manifest["skills"] if bundle["name"] in (names or offered)]
    manifest |= {"skills": chosen, "elsewhere": [*offered, *manifest["elsewhere"]]}
    skills.install_into(copies, manifest, connection)
    return set(names or known)


def _show_copies(items: list[dict[str, Any]], options: Namespace, if_none: str) -> None:
    words = {
        "pinned": "is pinned in",
        "temporary": "stays until a session ends, in",
        "removed": "was removed from",
        "blocked": "would hide a skill of your own, so it is not in",
        "held": "is held back for its scripts (see `recollect skills scripts`), and is not in",
    }
    line = "{name} (revision {revision}) {words} {folder}"
    lines = [line.format(**item, words=words[item["state"]]) for item in items]
    # Several hosts share one folder.
    text = "\n".join(dict.fromkeys(lines))
    show_result(options, {"items": items}, text or if_none)
