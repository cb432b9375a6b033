"""Read the notes that Claude Code writes for itself, in `projects/<project>/memory/`.

A file with front matter holds one memory, and `MEMORY.md` lists those files. Older releases wrote
files of many sections, and notes into `MEMORY.md` itself.
"""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from recollect_client._hosts.claude_code import HOST
from recollect_client._hosts.claude_code.hooks import home_folder
from recollect_client._hosts.readers import Memory, Skipped
from recollect_client._local.connections import connected_folders, environment_connection
from recollect_client._local.credentials import known_repository
from recollect_client._local.workspace import Workspace, connectable_root, find_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.read_guard import ReadGuard
from recollect_client._shared.redaction.scrubbing import scrub
from recollect_client._shared.text import NOT_TEXT, decode_text

# The host cuts a project's name here, and adds a hash.
_NAME_CHARACTERS = 200
_CLAIM_CHARACTERS = 3600
_HEADLINE_CHARACTERS = 200
_KINDS = {"user": "preference", "feedback": "preference"}
_FRONT_MATTER = re.compile(r"\s*--- *\n(.*?\n)??--- *(?:\n|\Z)", re.DOTALL)
_POINTER = re.compile(r"(?m)^\W*(?:See )?\[[^\]\n]*\]\([^)\n]*\.md\).*\n?")
_HEADING = re.compile(r"#{1,6} +(\S.*)")


def read_all(skipped: Skipped) -> Iterator[Memory]:
    """Yield the memories of the connected folders, redacted."""
    roots = [connectable_root(os.getcwd())] if environment_connection() else connected_folders()
    guard = ReadGuard()
    for folder in sorted(Path(home_folder(), "projects").glob("*/memory")):
        project = folder.parent.name
        if not (workspace := _workspace_named(project, list(roots))):
            continue
        repository = known_repository(workspace)
        for path in sorted(folder.glob("*.md")):
            if not repository:
                skipped[path] = "Its folder is no repository, so its claims would have no scope."
                continue
            try:
                text = decode_text(guard.read(str(path)))
            except RecollectError as error:
                skipped[path] = error.message
                continue
            if text is None:
                skipped[path] = NOT_TEXT
                continue
            modified_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            for part in _parts(path.name, scrub(text)):
                yield Memory(HOST, project, workspace, repository, path, *part, modified_at)


def _workspace_named(project: str, roots: list[str]) -> Workspace | None:
    """Return a project's workspace, unless its name could also be that of another folder."""
    name = project[:_NAME_CHARACTERS]
    parents = {Path(root).parent for root in roots if name.startswith(_name_of(Path(root)))}
    folders = [folder for parent in parents for folder in _folders_named(name, parent)]
    workspaces = [find_workspace(str(folder), os.getcwd()) for folder in folders]
    return workspaces[0] if len({each and each.root for each in workspaces}) == 1 else None


def _folders_named(name: str, parent: Path) -> Iterator[Path]:
    with suppress(OSError):
        for folder in parent.iterdir():
            if _name_of(folder) == name and folder.is_dir():
                yield folder
            elif name.startswith(f"{_name_of(folder)}-"):
                yield from _folders_named(name, folder)


def _name_of(folder: Path) -> str:
    return re.sub(r"[^a-zA-Z0-9]", "-", str(folder))[:_NAME_CHARACTERS]


def _parts(filename: str, text: str) -> Iterator[tuple[str, str, str, str]]:
    """Yield each memory's part, kind, text and headline."""
    if head := _FRONT_MATTER.match(text):
        fields = head[1] or ""
        kind, headline = _KINDS.get(_field(fields, "type"), "note"), _field(fields, "description")
        sections = [("", text[head.end() :].strip() or headline)]
    else:
        kind, headline = "note", ""
        sections = _sections(_POINTER.sub("", text) if filename == "MEMORY.md" else text)
    numbers = Counter[str]()
    for heading, body in sections:
        title = " ".join((headline or heading).split())[:_HEADLINE_CHARACTERS]
        for piece in _split_to_fit(body):
            numbers[heading] += 1
            claim = f"{title}: {piece}" if heading else piece
            yield f"{heading}#{numbers[heading]}", kind, claim, title


def _field(front_matter: str, name: str) -> str:
    """Read one value. A model writes these lines, so they are often not valid YAML."""
    found = re.search(rf"(?m)^( *){name}:[ >|-]*(.*(?:\n\1 +.*)*)", front_matter)
    value = " ".join(found[2].split()) if found else ""
    return value[1:-1] if value[:1] == value[-1:] and value[:1] in "\"'" else value


def _sections(text: str) -> list[tuple[str, str]]:
    sections: list[tuple[str, list[str]]] = [("", [])]
    in_code = False
    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if not in_code and (heading := _HEADING.match(line)):
            sections.append((heading[1].strip(), []))
        else:
            sections[-1][1].append(line)
    return [(heading, "\n".join(lines)) for heading, lines in sections]


def _split_to_fit(body: str) -> list[str]:
    """Cut a text that is too long for one claim, between lines where it has any."""
    pieces = [""]
    for line in body.split("\n"):
        is_long = len(line) > _CLAIM_CHARACTERS
        for part in textwrap.wrap(line, _CLAIM_CHARACTERS) if is_long else [line]:
            if len(pieces[-1]) + len(part) > _CLAIM_CHARACTERS:
                pieces.append("")
            pieces[-1] += f"{part}\n"
    return [piece.strip() for piece in pieces if any(map(str.isalnum, piece))]
