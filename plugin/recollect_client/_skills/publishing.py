"""`recollect skills publish`, `rollback`, `disable` and `enable`."""

import os
from argparse import Namespace
from typing import Any

from recollect_client._callers import Person
from recollect_client._errors import RecollectError
from recollect_client._read_guard import ReadGuard
from recollect_client._skills.catalogue import skill_text
from recollect_client._skills.paths import INSTRUCTIONS_FILE, SKILL_FILE
from recollect_client._skills.reading import Files, read_entries, read_folder, read_zip
from recollect_client._terminal import can_ask, confirm, show, show_json, tell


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
    if options.json:
        show_json(skill)
    else:
        show(skill_text(skill))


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
    """A folder without a SKILL.md of its own stands for the skills in it."""
    path = os.path.abspath(os.path.expanduser(given))
    if not os.path.exists(path):
        raise RecollectError("usage", f"There is no {given}. Check the path.")
    if not os.path.isdir(path) or _holds(path, SKILL_FILE):
        return [path]
    inner = [os.path.join(path, name) for name in sorted(os.listdir(path))]
    skills = [folder for folder in inner if os.path.isdir(folder) and _holds(folder, SKILL_FILE)]
    found = skills or [file for file in inner if os.path.basename(file) == INSTRUCTIONS_FILE]
    if not found:
        raise RecollectError("usage", f"{given} holds no SKILL.md, no skills and no AGENTS.md.")
    return found


def _holds(folder: str, name: str) -> bool:
    return name.lower() in map(str.lower, os.listdir(folder))


def _read(path: str) -> Files:
    if os.path.isdir(path):
        return read_folder(path)
    folder, name = os.path.split(path)
    data = ReadGuard().read(path)
    if name.lower().endswith((".zip", ".skill")):
        return read_zip(data)
    name = INSTRUCTIONS_FILE if name == "CLAUDE.md" else name
    return read_entries([(f"{os.path.basename(folder) or 'skill'}/{name}", lambda: data)])
