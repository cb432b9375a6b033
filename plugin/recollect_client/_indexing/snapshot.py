"""`recollect snapshot`. Of source code it sends an outline, and no function's body."""

import os
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from typing import Any

from recollect_client._anchors import still_holds
from recollect_client._callers import Contributor
from recollect_client._connections import Connection
from recollect_client._decoding import decode_text
from recollect_client._errors import RecollectError
from recollect_client._file_kinds import (
    CONVERTED,
    LANGUAGES,
    LARGEST_FILE,
    TOO_LARGE,
    extension_of,
    is_prose,
)
from recollect_client._files import client_path, file_key, read_state, write_state
from recollect_client._indexing.history import Blob, Git
from recollect_client._indexing.outlines import outline_of
from recollect_client._indexing.payloads import LONGEST_PATH, encode, sendable_name
from recollect_client._indexing.reporting import (
    note_if_agent,
    show_claims,
    show_kinds,
    show_skipped,
)
from recollect_client._indexing.syncing import Listed, send_changes
from recollect_client._project_files import role_of
from recollect_client._read_guard import ReadGuard, matches_any, refusal_by_name
from recollect_client._redaction import scrub
from recollect_client._terminal import counted, show, show_json
from recollect_client._workspace import find_workspace

# Raised when what is sent of a file changes, so that each is sent again.
_EDITION = 3
_LARGEST_PARSED = 1_000_000
# A larger manifest or script is generated, or a program.
_LARGEST_PROJECT_FILE = 100_000
_SOURCE, _DOCUMENT = "source file", "document"
_IN_DOCS = re.compile(r"(?i)(?:^|/)(?:docs?|documentation|adrs?|decisions|rfcs?|wiki)/")
_NOT_THE_PROJECTS = re.compile(
    r"(?i)(?:^|/)(?:node_modules|vendor|third_party|fixtures|testdata)/|\.min\.js$"
    r"|(?:^|/)(?:licen[cs]e|copying)[^/]*$"
)


def run(options: Namespace) -> int:
    workspace = find_workspace(os.getcwd())
    if not (workspace and workspace.checkout):
        raise RecollectError(
            "usage", "Run this in a git repository that `recollect connect` has connected."
        )
    root, name = workspace.checkout.root, options.commit or "HEAD"
    git, brain = Git(root), Contributor(workspace.connection)
    if not (commit := git.resolve(name)):
        raise RecollectError("git", f"There is no commit {name} in this repository.")
    names = workspace.describe_repository(refresh=True)
    if "repository" not in names:
        raise RecollectError("git", "This shallow clone has no remote to know it by. Add one.")
    tree = brain.call("tree.open", repository=names["repository"], aliases=names.get("aliases", []))
    default = options.default_branch or _default_branch(git)
    is_default = commit in map(git.resolve, (f"refs/heads/{default}", f"origin/{default}"))
    if is_default and not options.commit and _is_behind(git, commit, tree["commit"]):
        raise RecollectError(
            "git",
            f"The Brain has {tree['commit'][:7]} of {default}, which this checkout lacks. "
            "Pull first, or go back on purpose with `recollect snapshot HEAD`.",
        )

    is_private = partial(_is_private, root, workspace.foreign_folders, ReadGuard())
    blobs = {blob.path: blob for blob in git.blobs(commit) if not is_private(blob.path)}
    excludes = _excludes(workspace.connection, names["repository"], options.exclude)
    dates = cache(partial(git.dates, commit))
    listing = [
        Listed(path, "excluded", dict)
        if matches_any(path, excludes)
        else Listed(path, f"{_EDITION}:{blob.id}", partial(_load, git, blob, dates))
        for path, blob in blobs.items()
    ]
    changes = send_changes(brain, tree, listing, is_private)

    branch = default if is_default else git.ask("rev-parse", "--abbrev-ref", name)
    anchors = [a for a in tree["anchors"] if is_default and not is_private(a["path"])]
    commits = git.informative_commits(commit, tree["commit"]) if is_default else []
    finished = brain.call(
        "tree.finish",
        id=tree["id"],
        commit=commit,
        branch="" if branch == "HEAD" else branch[:200],
        is_default_branch=is_default,
        commits=[_sendable(each, [p for p in each["paths"] if p in blobs]) for each in commits],
        gone_anchors=[a["id"] for a in anchors if _has_gone(git, commit, blobs.get(a["path"]), a)],
    )
    read = (blobs[each.path] for each in listing if each.digest != "excluded")
    kinds = Counter(filter(None, map(_kind_of, read)))
    if options.json:
        facts = {"commit": commit, "is_default_branch": is_default, "excludes": excludes}
        show_json(facts | {"kinds": kinds} | asdict(changes) | finished)
    else:
        show(f"Recorded {commit[:7]} of {names['repository']} in {brain}:")
        show(f"  {changes}; {counted(finished['commits'], 'commit message')}.")
        show_kinds(kinds, len(listing))
        if excludes:
            show(f"  Excludes {', '.join(excludes)}")
        show_skipped(changes.skipped)
        show_claims(finished)
        if not is_default:
            show(f"  It is not the tip of {default}, so no claim is learned or sent to review.")
    note_if_agent(brain)
    return 0


def _excludes(connection: Connection, repository: str, given: list[str] | None) -> list[str]:
    """Those given replace the remembered ones, so a later run sends nothing that was kept back."""
    name = file_key(connection.url, connection.brain, repository)
    path = client_path("snapshots", f"{name}.json")
    if given is not None:
        write_state(path, {"excludes": list(filter(None, given))})
    return list(read_state(path).get("excludes", []))


def _is_private(root: str, foreign_folders: frozenset[str], guard: ReadGuard, path: str) -> bool:
    """On the never-read list, or in a nested folder that is connected to another Brain."""
    file = os.path.join(root, path)
    nested = (folder for folder in foreign_folders if len(folder) > len(root))
    return guard.is_listed(file) or file.startswith(tuple(os.path.join(f, "") for f in nested))


def _is_behind(git: Git, commit: str, known: str | None) -> bool:
    """Going back would have claims held that the newer commit bears out."""
    if known in (None, commit) or git.ask("rev-parse", "--is-shallow-repository") == "true":
        return False
    return not git.resolve(str(known)) or git.is_ancestor(commit, str(known))


def _default_branch(git: Git) -> str:
    if head := git.ask("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"):
        return head.removeprefix("origin/")
    usual = ("main", "master", "trunk")
    found = (name for name in usual if git.resolve(name) or git.resolve(f"origin/{name}"))
    return next(found, "") or git.ask("branch", "--show-current") or usual[0]


def _load(git: Git, blob: Blob, dates: Callable[[], dict[str, str]]) -> dict[str, Any]:
    if reason := refusal_by_name(blob.path):
        return {"skipped": reason}
    if not (kind := _kind_of(blob)):
        return {}
    if blob.size > LARGEST_FILE:
        return {"skipped": TOO_LARGE}
    data, dated = git.content(blob), {"modified_at": dates().get(blob.path)}
    if kind == _SOURCE:
        language = LANGUAGES[extension_of(blob.path)]
        return dated | {"outline": outline_of(language, decode_text(data) or "")}
    return dated | {"content_base64": encode(blob.path, data)}


def _kind_of(blob: Blob) -> str | None:
    """What the file is read as. None if only its path is sent."""
    if not blob.size or refusal_by_name(blob.path) or _NOT_THE_PROJECTS.search(blob.path):
        return None
    if (role := role_of(blob.path)) and blob.size <= _LARGEST_PROJECT_FILE:
        return role
    if extension_of(blob.path) in LANGUAGES:
        return _SOURCE if blob.size <= _LARGEST_PARSED else None
    return _DOCUMENT if _is_document(blob.path) else None


def _is_document(path: str) -> bool:
    """Text and HTML files elsewhere are more often requirements, data or templates."""
    extension = extension_of(path)
    if extension in ("txt", "html", "htm", "xhtml"):
        return bool(_IN_DOCS.search(path)) or is_prose(path.rpartition(".")[0])
    return is_prose(path) or extension in CONVERTED


def _sendable(commit: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    names = [name for name in map(sendable_name, paths) if len(name) <= LONGEST_PATH]
    return commit | {"message": scrub(commit["message"])[:20_000], "paths": names}


def _has_gone(git: Git, commit: str, blob: Blob | None, anchor: dict[str, Any]) -> bool:
    """Code that has yet to be merged is absent too, but history has never held it."""
    path, as_line = anchor["path"], anchor["whole_lines"]
    if refusal_by_name(path) or (blob.size > LARGEST_FILE if blob else git.has(commit, path)):
        return False
    content = (decode_text(git.content(blob)) or "") if blob else None
    if still_holds(anchor, content):
        return False
    lines = [line.strip() for line in anchor["text"].split("\n") if line.strip()]
    missing = [line for line in lines if not still_holds(anchor | {"text": line}, content)]
    return git.once_held(commit, path, max(missing or lines, key=len, default=""), as_line=as_line)
