"""`recollect skills`: list, publish and install the team's skills."""

import os
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from recollect_client._commands.output import show_result
from recollect_client._hosts.installer import installed_hosts
from recollect_client._hosts.registry import all_hosts
from recollect_client._local.callers import Person, Reader
from recollect_client._local.credentials import known_repository
from recollect_client._local.workspace import Workspace, require_workspace
from recollect_client._shared import bundles
from recollect_client._shared.bundles import INSTRUCTIONS_FILE, SKILL_FILE, Files
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.events import HostEvent
from recollect_client._shared.read_guard import ReadGuard
from recollect_client._shared.terminal import can_ask, confirm, show, show_json, tell
from recollect_client._skills.copies import Copies
from recollect_client._skills.session import BY_COMMAND, SessionSkills
from recollect_client._skills.store import all_inventories, bundle_files, cached_digests

_LOCK_SECONDS = 10


def list_skills(options: Namespace) -> None:
    answer = Reader().call("skills.list", all=True)
    text = "\n".join(map(_skill_text, answer["items"]))
    show_result(options, answer, text or "This Brain has no skills yet.")


def show_skill(options: Namespace) -> None:
    answer = Reader().call("skills.fetch", name=options.name, path=options.path)
    show_result(options, answer, answer["content"].rstrip("\n"))


def publish(options: Namespace) -> int:
    paths = [bundle for path in options.paths for bundle in _bundles_at(path)]
    if options.name and len(paths) > 1:
        raise RecollectError("usage", "--name is for one skill, and there are several here.")
    person, outcomes = Person(), []
    for path in paths:
        try:
            outcomes.append({"path": path, **_publish(person, path, options)})
        except RecollectError as error:
            if error.status in (401, 403) or error.code in ("unreachable", "timeout", "login"):
                raise
            tell(f"{path} was not published. {error}")
            outcomes.append({"path": path, "error": error.message})
    if options.json:
        show_json({"items": outcomes})
    return 1 if any("error" in outcome for outcome in outcomes) else 0


def decide(options: Namespace) -> None:
    revision = {"revision": options.revision} if "revision" in options else {}
    skill = Person().call(f"skills.{options.verb}", name=options.name, **revision)
    show_result(options, skill, _skill_text(skill))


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
        brain.call("skills.report", host=host, copies=copies.describe())
        described = [copy for copy in copies.describe() if copy["name"] in wanted]
        items += [copy | {"host": host, "folder": skills.folder} for copy in described]
    _show_copies(items, options, "No skill applies here.")
    return 1 if any(item["state"] == "blocked" for item in items) else 0


def uninstall(options: Namespace) -> None:
    items = []
    for host in all_hosts():
        with Copies(_session(host).folder, timeout=_LOCK_SECONDS) as copies:
            names = copies.copies.keys() & (options.names or copies.copies)
            for name in names:
                copies.copies[name]["pinned"] = False
            copies.release(BY_COMMAND)
        if described := [copy for copy in copies.describe() if copy["name"] in names]:
            Reader().call("skills.report", host=host, copies=described)
        items += [copy | {"host": host, "folder": copies.folder} for copy in described]
    _show_copies(items, options, "No such skill is installed in this folder.")


def remove_copies(is_gone: Callable[[str], bool]) -> None:
    """Remove every copy, pinned or not, from the project folders that `is_gone` picks."""
    for inventory in all_inventories():
        if is_gone(inventory["project"]):
            with Copies(inventory["folder"], timeout=_LOCK_SECONDS) as copies:
                copies.release(*inventory["holders"])
                for name in list(copies.copies):
                    copies.drop(name)


def _skill_text(skill: dict[str, Any]) -> str:
    facts = [f"revision {skill['revision']}", skill["status"]]
    facts += [skill["repository"], skill["environment"]]
    description = " ".join(skill["description"].split())
    return f"{skill['name']}  {', '.join(filter(None, facts))}\n  {description}"


def _publish(person: Person, path: str, options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in ("name", "repository", "environment")}
    arguments = {name: value or None for name, value in given.items() if value is not None}
    arguments["files"] = _read(path)
    answer = person.call("skills.publish", **arguments, preview=True)
    for warning in answer["warnings"]:
        tell(f"{answer['name']}: {warning}")
    outcome = f"{answer['name']} would be at revision {answer['revision']}."
    if not options.preview:
        if answer["refused"] and not (options.yes or (can_ask() and confirm("Publish the rest?"))):
            raise RecollectError("refused", "To publish it without what was refused, pass --yes.")
        answer = person.call("skills.publish", **arguments)
        verb = "is now" if answer["changed"] else "is unchanged,"
        outcome = f"{answer['name']} {verb} at revision {answer['revision']}: {answer['url']}"
    if not options.json:
        show(f"{outcome}\n  {', '.join(answer['files'])}")
    return answer


def _bundles_at(given: str) -> list[str]:
    """Return the bundles at a path. A folder with no SKILL.md stands for the skills in it."""
    path = os.path.abspath(os.path.expanduser(given))
    if not os.path.exists(path):
        raise RecollectError("usage", f"There is no {given}. Check the path.")
    if not os.path.isdir(path) or _has_file(path, SKILL_FILE):
        return [path]
    inner = [os.path.join(path, name) for name in sorted(os.listdir(path))]
    skills = [folder for folder in inner if os.path.isdir(folder) and _has_file(folder, SKILL_FILE)]
    found = skills or [file for file in inner if os.path.basename(file) == INSTRUCTIONS_FILE]
    if not found:
        raise RecollectError("usage", f"{given} holds no SKILL.md, no skills and no AGENTS.md.")
    return found


def _has_file(folder: str, name: str) -> bool:
    return name.lower() in map(str.lower, os.listdir(folder))


def _read(path: str) -> Files:
    if os.path.isdir(path):
        return bundles.read_folder(path)
    folder, name = os.path.split(path)
    data = ReadGuard().read(path)
    if name.lower().endswith((".zip", ".skill")):
        return bundles.read_zip(data)
    if any(name == host.instructions_file for host in all_hosts().values()):
        name = INSTRUCTIONS_FILE
    return bundles.read_entries([(f"{os.path.basename(folder) or 'skill'}/{name}", lambda: data)])


def _session(host: str) -> SessionSkills:
    return SessionSkills(host, HostEvent(BY_COMMAND, os.getcwd(), None, []))


def _install(
    brain: Reader, workspace: Workspace, skills: SessionSkills, copies: Copies, names: list[str]
) -> set[str]:
    """Download and copy the named skills, or all that apply, and return their names."""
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
            bundle_files(bundle)
        # A large set comes in several answers.
        if not any(bundle["files"] for bundle in manifest["skills"]):
            break
    chosen = [bundle for bundle in manifest["skills"] if bundle["name"] in (names or offered)]
    skills.install_into(
        copies, {**manifest, "skills": chosen, "elsewhere": [*offered, *manifest["elsewhere"]]}
    )
    return set(names or offered)


def _show_copies(items: list[dict[str, Any]], options: Namespace, if_none: str) -> None:
    words = {
        "pinned": "is pinned in",
        "temporary": "stays until a session ends, in",
        "removed": "was removed from",
        "blocked": "would hide a skill of your own, so it is not in",
    }
    line = "{name} (revision {revision}) {words} {folder}"
    text = "\n".join(line.format(**item, words=words[item["state"]]) for item in items)
    show_result(options, {"items": items}, text or if_none)
