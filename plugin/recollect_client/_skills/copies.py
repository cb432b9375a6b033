"""The team's skills in one of a host's folders. Only files in the ledger are ever touched."""

import os
import time
from typing import Any

from recollect_client._shared.bundles import is_litter, is_skill_name, refusal_of
from recollect_client._shared.errors import Ignoring
from recollect_client._shared.files import Lock, digest, file_key, remove, write_state
from recollect_client._skills import ledger
from recollect_client._skills.ledger import ledger_path, read_ledger

# A host that crashes never says that its session has ended.
_HOLD_SECONDS = 24 * 3600
_IGNORE_FILE = ".gitignore"
_IGNORE_ALL = "# Recollect keeps this copy of a team skill. Change the skill in the portal.\n*\n"


class Copies:
    """A `with` block holds the folder's lock, and ends by removing the copies that nobody holds."""

    def __init__(self, folder: str, *, timeout: float) -> None:
        self.folder = folder
        self._lock = Lock(file_key(folder), timeout)
        self.changed = False
        # Skills that the user's own files keep out, with the revision that was offered.
        self.blocked: dict[str, int] = {}
        self.removed: dict[str, int] = {}

    def __enter__(self) -> "Copies":
        self._lock.__enter__()
        self._ledger = read_ledger(self.folder)
        self.copies: dict[str, dict[str, Any]] = self._ledger["copies"]
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._sweep()
        finally:
            self._lock.__exit__()

    def install(
        self, manifest: dict[str, Any], *, holder: str, project: str, rivals: list[str]
    ) -> None:
        self._ledger["project"], state = project, manifest["state"]
        bundles = [bundle for bundle in manifest["skills"] if is_skill_name(bundle["name"])]
        names = [bundle["name"] for bundle in bundles]
        for name in self.copies.keys() - {*names, *manifest["elsewhere"]}:
            self.drop(name)
        # Without a state until all is in place, so that the next prompt tries again.
        hold = self._ledger["holders"][holder] = {"state": None, "names": names, "at": time.time()}
        for bundle in bundles:
            if (files := ledger.files_of(bundle)) is None:
                state = None
            elif self._is_in_the_way(bundle["name"], files, rivals):
                self.blocked[bundle["name"]] = bundle["revision"]
                self.drop(bundle["name"])
            else:
                self._write(bundle, files)
        hold["state"] = state
        ledger.prune()

    def release(self, *holders: str) -> None:
        for holder in holders:
            self._ledger["holders"].pop(holder, None)

    def drop(self, name: str) -> None:
        """A copy that its user has edited is theirs from then on, and git is let to see it."""
        if not (copy := self.copies.get(name)):
            return
        root = os.path.join(self.folder, name)
        paths = {_IGNORE_FILE} if self._is_edited(name) else set(copy["files"])
        # Git need not hear of what a file manager has left there.
        others = {path for path in _files_in(root) if path not in copy["files"]}
        if others and all(map(is_litter, others)) and not self._is_edited(name):
            paths.discard(_IGNORE_FILE)
        for path in paths:
            if self._is_ours(name, path):
                remove(os.path.join(root, path))
                _remove_empty_folders(root, path)
        del self.copies[name]
        self.removed[name], self.changed = copy["revision"], True

    def describe(self) -> list[dict[str, Any]]:
        """As `skills.report` takes it."""
        states = {name: (revision, "removed") for name, revision in self.removed.items()}
        states |= {name: (revision, "blocked") for name, revision in self.blocked.items()}
        for name, copy in self.copies.items():
            states[name] = (copy["revision"], "pinned" if copy["pinned"] else "temporary")
        return [
            {"name": n, "revision": revision, "state": s} for n, (revision, s) in states.items()
        ]

    def _is_in_the_way(self, name: str, files: dict[str, str], rivals: list[str]) -> bool:
        for rival in map(os.path.realpath, rivals):
            is_taken = rival != self.folder and os.path.lexists(os.path.join(rival, name))
            if is_taken and name not in read_ledger(rival)["copies"]:
                return True
        root = os.path.join(self.folder, name)
        if name not in self.copies:
            # Without a SKILL.md it is no skill, but only what was left beside an earlier copy.
            if os.path.isfile(root) or not _holds_nothing_but(
                os.path.join(root, _IGNORE_FILE), _IGNORE_ALL
            ):
                return True
        elif self._is_edited(name):
            return True
        owned = self.copies.get(name, {}).get("files", {})
        added = (os.path.join(root, path) for path in files if path not in owned)
        return any(os.path.lexists(path) or _has_link(path) for path in added)

    def _is_edited(self, name: str) -> bool:
        return not all(self._is_ours(name, path) for path in self.copies[name]["files"])

    def _is_ours(self, name: str, path: str) -> bool:
        """One that is missing, as after `git clean`, counts as ours."""
        file = os.path.join(self.folder, name, *path.split("/"))
        if _has_link(file):
            return False
        try:
            with open(file, "rb") as stored:
                return digest(stored.read()) in self.copies[name]["files"][path]
        except OSError as error:
            return isinstance(error, FileNotFoundError)

    def _write(self, bundle: dict[str, Any], files: dict[str, str]) -> None:
        allowed = {path: text for path, text in files.items() if not refusal_of(path)}
        contents = {
            path: text.encode() for path, text in ({_IGNORE_FILE: _IGNORE_ALL} | allowed).items()
        }
        wanted = {path: [digest(data)] for path, data in contents.items()}
        root = os.path.join(self.folder, bundle["name"])
        copy = self.copies.setdefault(bundle["name"], {"files": {}, "pinned": False})
        copy["revision"], old = bundle["revision"], copy["files"]
        if old == wanted and all(os.path.exists(os.path.join(root, path)) for path in wanted):
            return
        # Recorded first, so that a hook that is killed leaves no file without an owner.
        copy["files"] = {path: old.get(path, []) + wanted.get(path, []) for path in old | wanted}
        self._note_missing_folders()
        self._save()
        for path in old.keys() - wanted.keys():
            remove(os.path.join(root, path))
            _remove_empty_folders(root, path)
        for path, data in contents.items():
            _replace(os.path.join(root, path), data)
        copy["files"], self.changed = wanted, True

    def _note_missing_folders(self) -> None:
        folder = self.folder
        while not os.path.lexists(folder):
            self._ledger["created"] = sorted({*self._ledger["created"], folder}, reverse=True)
            folder = os.path.dirname(folder)

    def _sweep(self) -> None:
        holders = self._ledger["holders"]
        self.release(
            *[key for key, hold in holders.items() if hold["at"] < time.time() - _HOLD_SECONDS]
        )
        held = {name for hold in holders.values() for name in hold["names"]}
        for name in [name for name, copy in self.copies.items() if not copy["pinned"]]:
            if name not in held:
                self.drop(name)
        if not self.copies:
            for folder in self._ledger["created"]:
                with Ignoring(OSError):
                    os.rmdir(folder)
            self._ledger["created"] = []
        if self.copies or any(hold["state"] != "" for hold in holders.values()):
            self._save()
        else:
            remove(ledger_path(self.folder))

    def _save(self) -> None:
        write_state(ledger_path(self.folder), self._ledger)


def _files_in(root: str) -> list[str]:
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)
    return [os.path.relpath(path, root).replace(os.sep, "/") for path in paths]


def _holds_nothing_but(path: str, text: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read() == text.encode()
    except OSError as error:
        return isinstance(error, FileNotFoundError)


def _has_link(path: str) -> bool:
    """The skills folder itself is a real path, so any link on the way is the user's."""
    return os.path.realpath(path) != os.path.normpath(path)


def _replace(path: str, data: bytes) -> None:
    """In one step, since another session may be reading it."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "xb") as file:
            file.write(data)
        os.replace(draft, path)
    finally:
        remove(draft)


def _remove_empty_folders(root: str, path: str) -> None:
    with Ignoring(OSError):
        while path:
            path = path.rpartition("/")[0]
            os.rmdir(os.path.join(root, path))
