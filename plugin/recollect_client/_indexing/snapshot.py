"""`recollect snapshot`, and the background job that keeps a Brain in step with a clone.

Of source code only an outline is sent, and no function's body.
"""

import os
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from recollect_client._indexing import syncing
from recollect_client._indexing.branches import Branches, find_moves
from recollect_client._indexing.outlines import outline_of
from recollect_client._indexing.syncing import LONGEST_PATH, Changes, ListedFile
from recollect_client._local.callers import Contributor
from recollect_client._local.commits import Blob, Git
from recollect_client._local.workspace import Workspace, find_workspace
from recollect_client._shared import file_kinds, files
from recollect_client._shared.anchors import still_holds
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import CONVERTED, LANGUAGES, LARGEST_FILE, TOO_LARGE
from recollect_client._shared.read_guard import ReadGuard, matches_any, refusal_by_name
from recollect_client._shared.redaction.scrubbing import scrub
from recollect_client._shared.terminal import counted, show, show_json
from recollect_client._shared.text import decode_text, decode_unicode

# Raised when what is sent of a file changes, so that each is sent again.
_PAYLOAD_VERSION = 3
_LOCK_SECONDS = 600
_BACKGROUND_LOCK_SECONDS = 60
_LARGEST_PARSED = 1_000_000
# A larger manifest or script is generated, or a program.
_LARGEST_PROJECT_FILE = 100_000
_SOURCE, _DOCUMENT = "source file", "document"
_IN_DOCS = re.compile(r"(?i)(?:^|/)(?:docs?|documentation|adrs?|decisions|rfcs?|wiki)/")
_THIRD_PARTY = re.compile(
    r"(?i)(?:^|/)(?:node_modules|vendor|third_party|fixtures|testdata)/|\.min\.js$"
    r"|(?:^|/)(?:licen[cs]e|copying)[^/]*$"
)


class _Sent(NamedTuple):
    changes: Changes
    finished: dict[str, Any]  # The answer of tree.finish.
    kinds: Counter[str]
    listed: int


_NOTHING_SENT = _Sent(
    Changes(), {"commits": 0, "learned": 0, "claims": [], "to_review": 0}, Counter(), 0
)


def run(options: Namespace) -> int:
    workspace = find_workspace(os.getcwd())
    if not (workspace and workspace.checkout):
        raise RecollectError(
            "usage", "Run this in a git repository that `recollect connect` has connected."
        )
    brain, name = Contributor(workspace.connection), options.commit or "HEAD"
    clone = _Clone(workspace, brain, options.default_branch)
    if not (commit := clone.git.resolve(name)):
        raise RecollectError("git", f"There is no commit {name} in this repository.")
    with files.client_lock(f"upkeep-{clone.checkout.clone_id()}", _LOCK_SECONDS):
        tree, default = clone.open_tree(options.exclude), clone.default
        is_default = commit in clone.default_tips
        if is_default and not options.commit and clone.is_behind(commit, tree["commit"]):
            raise RecollectError(
                "git",
                f"The Brain has {tree['commit'][:7]} of {default}, which this checkout lacks. "
                "Pull first, or go back on purpose with `recollect snapshot HEAD`.",
            )
        is_sent = is_default or not tree["commit"]
        if is_default:
            clone.report(commit)
            tree = clone.open_tree(None)
        branch = default if is_default else clone.git.ask("rev-parse", "--abbrev-ref", name)
        sent = clone.send(tree, commit, branch) if is_sent else _NOTHING_SENT

    if options.json:
        facts = {"commit": commit, "is_default_branch": is_default, "excludes": tree["excludes"]}
        show_json(facts | {"kinds": sent.kinds} | asdict(sent.changes) | sent.finished)
    elif not is_sent:
        show(f"{commit[:7]} is not the tip of {default}, so nothing was sent.")
        kept = tree["commit"][:7]
        show(f"  The Brain keeps {kept}. `recollect snapshot {default}` updates that.")
    else:
        show(f"Recorded {commit[:7]} of {clone.repository} in {brain}:")
        show(f"  {sent.changes}; {counted(sent.finished['commits'], 'commit message')}.")
        _show_kinds(sent.kinds, sent.listed)
        if tree["excludes"]:
            show(f"  Excludes {', '.join(tree['excludes'])}")
        syncing.show_skipped(sent.changes.skipped)
        syncing.show_claims(sent.finished)
        if not is_default:
            show(f"  It is not the tip of {default}, so no claim is learned or sent to review.")
    syncing.note_if_agent(brain)
    return 0


def sync_in_background(folder: str) -> None:
    """Report branches and moves, and update the snapshot. Failures are only logged."""
    try:
        workspace = find_workspace(folder)
        if not (workspace and workspace.checkout):
            return
        with files.client_lock(f"upkeep-{workspace.checkout.clone_id()}", _BACKGROUND_LOCK_SECONDS):
            clone = _Clone(workspace, Contributor(workspace.connection))
            tips = clone.checkout.tips_of(clone.default)
            # Origin's comes first: a local commit may be an agent's, or be taken back.
            if not (commit := next(filter(None, clone.default_tips), "")):
                return
            known = clone.report(commit)["snapshot"]
            is_all_connected = workspace.root == clone.checkout.root
            is_due = is_all_connected and known not in (None, commit)
            if is_due and not clone.is_behind(commit, known):
                clone.send(clone.open_tree(None), commit, clone.default)
            files.write_state(clone.checkout.state_path("upkeep"), {"tips": tips})
    except Exception as error:
        files.log_failure("upkeep", error)


class _Clone:
    """A checkout, and what it can tell its Brain."""

    def __init__(
        self, workspace: Workspace, brain: Contributor, default: str | None = None
    ) -> None:
        assert workspace.checkout is not None
        self._workspace, self._brain, self._guard = workspace, brain, ReadGuard()
        self.checkout, self.git = workspace.checkout, Git(workspace.checkout.root)
        self.default = default or _default_branch(self.git)
        places = ("refs/remotes/origin", "refs/heads")
        self.default_tips = [self.git.resolve(f"{place}/{self.default}") for place in places]

    @cached_property
    def repository(self) -> str:
        if not (names := self._workspace.describe_repository(refresh=True)):
            raise RecollectError("git", "This shallow clone has no remote to know it by. Add one.")
        return str(self._brain.call("repository.identify", **names)["repository"])

    def is_behind(self, commit: str, known: str | None) -> bool:
        """Return whether the Brain knows a newer commit, whose claims this one would hold."""
        if known is None or known == commit:
            return False
        if self.git.ask("rev-parse", "--is-shallow-repository") == "true":
            return False
        return not self.git.resolve(known) or self.git.is_ancestor(commit, known)

    def report(self, commit: str) -> dict[str, Any]:
        """Tell the Brain of merged branches and moved code, and return what it had asked for."""
        names = {"repository": self.repository, "clone": self.checkout.clone_id()}
        wanted = self._brain.call("checkout.inspect", **names)
        current = self.checkout.branch() if self.checkout.is_on_unmerged_branch() else None
        branches = Branches(self.git, list(filter(None, self.default_tips)), self._is_private)
        found: dict[str, Any] = {"branches": branches.report(wanted["branches"], current)}
        # Where only a part is connected, claims' paths do not start at the repository's root.
        if self._workspace.root == self.checkout.root:
            found |= find_moves(self.git, commit, wanted, self._is_private)
        if any(found.values()):
            self._brain.call("checkout.report", **names, **found)
        return wanted

    def open_tree(self, excludes: list[str] | None) -> dict[str, Any]:
        """Open the snapshot. `excludes`, or a list stored here earlier, replace the user's own."""
        url, brain, _ = self._workspace.connection
        name = self._workspace.describe_repository(refresh=False).get("repository", "")
        path = files.client_path("snapshots", f"{files.file_key(url, brain, name)}.json")
        given = None if excludes is None else [*filter(None, excludes)]
        if given is None:
            given = files.read_state(path).get("excludes")
        tree = self._brain.call("tree.open", repository=self.repository, excludes=given)
        files.remove(path)
        return tree

    def send(self, tree: dict[str, Any], commit: str, branch: str) -> _Sent:
        git, is_private, is_default = self.git, self._is_private, commit in self.default_tips
        blobs = {blob.path: blob for blob in git.blobs(commit) if not is_private(blob.path)}
        dates = cache(partial(git.dates, commit))
        listing = [
            ListedFile(path, "excluded", dict)
            if matches_any(path, tree["excludes"])
            else ListedFile(path, f"{_PAYLOAD_VERSION}:{blob.id}", partial(_load, git, blob, dates))
            for path, blob in blobs.items()
        ]
        changes = syncing.send_changes(self._brain, tree, listing, is_private)
        anchors = [a for a in tree["anchors"] if is_default and not is_private(a["path"])]
        gone = [a for a in anchors if _is_anchor_gone(git, commit, blobs.get(a["path"]), a)]
        commits = git.informative_commits(commit, tree["commit"]) if is_default else []
        finished = self._brain.call(
            "tree.finish",
            id=tree["id"],
            commit=commit,
            branch="" if branch == "HEAD" else branch[:200],
            is_default_branch=is_default,
            commits=[_sendable(each, [p for p in each["paths"] if p in blobs]) for each in commits],
            gone_anchors=[anchor["id"] for anchor in gone],
        )
        read = (blobs[each.path] for each in listing if each.digest != "excluded")
        return _Sent(changes, finished, Counter(filter(None, map(_kind_of, read))), len(listing))

    def _is_private(self, path: str) -> bool:
        """Return whether a path is never to be read, or lies in another Brain's folder."""
        root = self.checkout.root
        file = os.path.join(root, path)
        nested = (folder for folder in self._workspace.foreign_folders if len(folder) > len(root))
        prefixes = tuple(os.path.join(folder, "") for folder in nested)
        return self._guard.is_listed(file) or file.startswith(prefixes)


def _show_kinds(kinds: Counter[str], listed: int) -> None:
    parts = [counted(count, kind) for kind, count in kinds.most_common()]
    if others := listed - kinds.total():
        parts.append(f"the path alone of {counted(others, 'file')}")
    if parts:
        show(f"  It holds {', '.join(parts)}.")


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
        language = LANGUAGES[file_kinds.extension_of(blob.path)]
        return dated | {"outline": outline_of(language, decode_text(data) or "")}
    return dated | {"content_base64": syncing.encode(blob.path, data)}


def _kind_of(blob: Blob) -> str | None:
    """Return what the file is read as, or None if only its path is sent."""
    if not blob.size or refusal_by_name(blob.path) or _THIRD_PARTY.search(blob.path):
        return None
    if (role := file_kinds.role_of(blob.path)) and blob.size <= _LARGEST_PROJECT_FILE:
        return role
    if file_kinds.extension_of(blob.path) in LANGUAGES:
        return _SOURCE if blob.size <= _LARGEST_PARSED else None
    return _DOCUMENT if _is_document(blob.path) else None


def _is_document(path: str) -> bool:
    """Return whether a file is prose. Outside the docs, text and HTML are mostly data."""
    extension = file_kinds.extension_of(path)
    if extension in ("txt", "html", "htm", "xhtml"):
        return bool(_IN_DOCS.search(path)) or file_kinds.is_prose(path.rpartition(".")[0])
    return file_kinds.is_prose(path) or extension in CONVERTED


def _sendable(commit: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    names = [name for name in map(syncing.sendable_name, paths) if len(name) <= LONGEST_PATH]
    return commit | {"message": scrub(commit["message"])[:20_000], "paths": names}


def _is_anchor_gone(git: Git, commit: str, blob: Blob | None, anchor: dict[str, Any]) -> bool:
    """Return whether anchored lines were removed. Unmerged ones were never in the history."""
    path, as_line = anchor["path"], anchor["whole_lines"]
    if refusal_by_name(path) or (blob.size > LARGEST_FILE if blob else git.has(commit, path)):
        return False
    content = (decode_unicode(git.content(blob)) or "") if blob else None
    if still_holds(anchor, content):
        return False
    lines = [line.strip() for line in anchor["text"].split("\n") if line.strip()]
    missing = [line for line in lines if not still_holds(anchor | {"text": line}, content)]
    return git.once_held(commit, path, max(missing or lines, key=len, default=""), as_line=as_line)
