"""`recollect index`: keep folders searchable as they change. It only ever reads them."""

import json
import os
import platform
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from recollect_client._indexing import syncing
from recollect_client._indexing.syncing import FoundFile, ListedFile
from recollect_client._local.callers import Contributor, connection_to
from recollect_client._local.connections import Connection, environment_connection
from recollect_client._local.git import Checkout, find_checkout
from recollect_client._local.http import is_loopback
from recollect_client._shared import files
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.read_guard import ReadGuard
from recollect_client._shared.terminal import can_ask, confirm, counted, show, show_json, tell

_GIT_SECONDS = 20
_FORMAT_VERSION = 1


class Root(NamedTuple):
    """An indexed folder."""

    path: str
    key: str
    url: str
    brain: str
    # The Brain of the token to use, which differs where `brain` is the personal one.
    via: str
    excludes: list[str]
    # Whether the files of a checkout belong to its repository.
    by_repository: bool = False

    def contributor(self) -> Contributor:
        connection, own = Connection(self.url, self.via), environment_connection()
        if own and own.url == self.url and own.brain == self.via:
            connection = own
        return Contributor(connection, self.brain)

    def overlaps(self, path: str) -> bool:
        first, second = os.path.join(self.path, ""), os.path.join(path, "")
        return first.startswith(second) or second.startswith(first)


def run(options: Namespace) -> int:
    match options.words:
        case [] | ["refresh"]:
            act, chosen = _refresh, remembered_roots()
        case ["stats"]:
            act, chosen = _show_stats, remembered_roots()
        case ["forget"]:
            raise RecollectError("usage", "Name the folder: `recollect index forget FOLDER`.")
        case ["forget", *paths]:
            act = _forget
            chosen = [root for path in paths for root in _roots_at(path, options.brain)]
        case paths:
            act, chosen = _refresh, [_add(path, options) for path in paths]
    results = []
    for root in chosen:
        try:
            results.append({"path": root.path, **act(root, not options.json)})
        except (RecollectError, OSError) as error:
            tell(f"recollect: {root.path}: {error}")
            results.append({"path": root.path, "error": str(error)})
    if options.json:
        show_json({"items": results})
    elif not chosen:
        show("No folder is indexed. Add one with `recollect index FOLDER`.")
    return int(any("error" in result for result in results))


def refresh_in_background() -> None:
    """Refresh every folder as a session starts. This runs detached, so failures are logged."""
    try:
        chosen = remembered_roots()
    except (RecollectError, OSError) as error:
        files.log_failure("index", error)
        return
    for root in chosen:
        try:
            _refresh(root, is_shown=False)
        except Exception as error:
            files.log_failure("index", error)


def remembered_roots() -> list[Root]:
    path = files.client_path("folders.json")
    try:
        stored = json.loads(Path(path).read_bytes())
        if stored["version"] > _FORMAT_VERSION:
            raise RecollectError("configuration", f"A newer client wrote {path}. Upgrade this one.")
        return [Root(**entry) for entry in stored["roots"]]
    except FileNotFoundError:
        return []
    except (ValueError, LookupError, TypeError) as error:
        raise RecollectError("configuration", f"{path} is damaged. Repair or delete it.") from error


def _add(given: str, options: Namespace) -> Root:
    path = os.path.realpath(os.path.expanduser(given))
    if reason := ReadGuard().refusal(given if os.path.exists(given) else path):
        raise RecollectError("refused", f"{path} cannot be indexed. {reason}")
    if not os.path.isdir(path):
        raise RecollectError("file", f"{path} is no folder. `recollect import` takes single files.")
    brain = options.brain or "personal"
    connection = connection_to(brain, os.getcwd())
    siblings = (r for r in remembered_roots() if (r.url, r.brain) == (connection.url, brain))
    known = next((root for root in siblings if root.overlaps(path)), None)
    if known and known.path != path:
        raise RecollectError(
            "usage", f"{path} overlaps {known.path}, which is indexed. Forget that one first."
        )
    if not (known or options.yes or is_loopback(connection.url)):
        target = Contributor(connection, brain)
        what = f"the files in {path}, now and as they change, to {target} on another machine"
        if not can_ask():
            raise RecollectError("consent", f"This would send {what}. Pass --yes to allow that.")
        if not confirm(f"Send {what}?"):
            raise RecollectError("consent", "Nothing was sent.")
    key = known.key if known else files.file_key(platform.node(), path, connection.url, brain)
    excludes = known.excludes if known and options.exclude is None else options.exclude or []
    globs = list(filter(None, excludes))
    root = Root(path, key, connection.url, brain, connection.brain, globs, not options.everywhere)
    _save([*_other_roots(root), root])
    return root


def _roots_at(given: str, brain: str | None) -> list[Root]:
    path = os.path.realpath(os.path.expanduser(given))
    found = [r for r in remembered_roots() if r.path == path and brain in (None, r.brain)]
    if not found:
        raise RecollectError("usage", f"{path} is not indexed. `recollect index stats` lists them.")
    return found


@contextmanager
def _locked(root: Root) -> Iterator[None]:
    with files.try_client_lock(f"index-{root.key}") as is_free:
        if not is_free:
            raise RecollectError("busy", "Another process is indexing it. Try again shortly.")
        yield


def _refresh(root: Root, is_shown: bool) -> dict[str, Any]:
    with _locked(root):
        brain, guard = root.contributor(), ReadGuard()
        # A drive that is not mounted must not pass for a folder whose files were all deleted.
        reason = guard.refusal(root.path) or ("" if os.path.isdir(root.path) else "It is gone.")
        if reason:
            raise RecollectError("file", f"{reason} `recollect index forget` drops its index.")
        # A team need not see the folders above it.
        label = root.path if root.brain == "personal" else os.path.basename(root.path)
        label = syncing.sendable_name(label.replace(os.sep, "/"))[-400:]
        tree = brain.call("tree.open", folder_key=root.key, root=label)
        found = list(syncing.files_under(root.path, root.excludes, guard))
        if tree["files"] and not os.listdir(root.path):
            raise RecollectError("file", "It is empty. `recollect index forget` drops its index.")
        unreadable = tuple(f"{file.relative}/" for file in found if file.is_unreadable_folder)
        repositories = _repositories_of(found) if root.by_repository else {}
        listing = [_listed_file(file, guard, repositories.get(file)) for file in found]
        changes = syncing.send_changes(brain, tree, listing, lambda p: p.startswith(unreadable))
        finished = brain.call("tree.finish", id=tree["id"])
    result = asdict(changes) | finished | {"repositories": sorted(set(repositories.values()))}
    if is_shown:
        show(f"Indexed {root.path} in {brain}: {changes}.")
        if names := ", ".join(result["repositories"]):
            show(f"  Files of {names} are recalled only there. --everywhere lifts that.")
        syncing.show_skipped(changes.skipped)
        syncing.show_claims(result)
        if changes.added:
            syncing.note_if_agent(brain)
    return result


def _repositories_of(found: list[FoundFile]) -> dict[FoundFile, str]:
    """Return the repository of each file that lies in a checkout. A folder may hold several."""
    checkout_at, name_of = cache(find_checkout), cache(_repository_name)
    checkouts = {file: checkout_at(os.path.dirname(file.path)) for file in found}
    return {file: name for file, its in checkouts.items() if its and (name := name_of(its))}


def _repository_name(checkout: Checkout) -> str | None:
    if remote := checkout.remote():
        return remote
    commit = checkout.root_commit() or checkout.find_root_commit(_GIT_SECONDS)
    return f"root:{commit}" if commit else None


def _listed_file(file: FoundFile, guard: ReadGuard, repository: str | None) -> ListedFile:
    """List a file by its size and times, so that an unchanged one is not even opened."""
    try:
        status = os.lstat(file.path)
        digest = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    except OSError:
        digest = "unknown"
    if repository:
        digest += f":{files.file_key(repository)}"
    return ListedFile(file.relative, digest, partial(_load, file, guard), repository)


def _load(file: FoundFile, guard: ReadGuard) -> dict[str, Any]:
    dated = {"modified_at": syncing.modified_at(file.path)}
    if file.problem:
        return dated | {"skipped": file.problem}
    return dated | {"content_base64": syncing.encode(file.path, guard.read(file.path))}


def _stored_tree(root: Root) -> dict[str, Any] | None:
    trees = root.contributor().call("source.stats", limit=1000)["trees"]
    return next((tree for tree in trees if tree["folder_key"] == root.key), None)


def _show_stats(root: Root, is_shown: bool) -> dict[str, Any]:
    tree = _stored_tree(root)
    if is_shown:
        show(f"{root.path}, in {root.contributor()}")
        if root.excludes:
            show(f"  Excludes {', '.join(root.excludes)}")
        if tree:
            when = (tree["finished_at"] or "")[:16].replace("T", " ")
            state = f"as of {when} UTC" if when else "so far"
            show(f"  {tree['indexed']} of {counted(tree['files'], 'file')} indexed, {state}")
            syncing.show_skipped({s["path"]: s["reason"] for s in tree["skipped"]}, tree["reasons"])
        else:
            show("  Nothing is indexed yet. Run `recollect index refresh`.")
    return {"brain": root.brain, **(tree or {}), "excludes": root.excludes}


def _forget(root: Root, is_shown: bool) -> dict[str, Any]:
    with _locked(root):
        tree = _stored_tree(root)
        result = root.contributor().call("tree.forget", id=tree["id"]) if tree else {"files": 0}
        _save(_other_roots(root))
    if is_shown:
        show(f"Forgot {counted(result['files'], 'file')} of {root.path}. The folder is untouched.")
    return result


def _other_roots(root: Root) -> list[Root]:
    return [other for other in remembered_roots() if other.key != root.key]


def _save(roots: list[Root]) -> None:
    stored = {"version": _FORMAT_VERSION, "roots": [root._asdict() for root in roots]}
    if roots:
        files.write_private(files.client_path("folders.json"), json.dumps(stored, indent=2))
    else:
        files.remove(files.client_path("folders.json"))
