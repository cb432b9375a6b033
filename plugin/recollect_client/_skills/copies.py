"""Keep the team's skills in a host's folder. Only files in its inventory are ever touched."""

import base64
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from recollect_client._shared.bundles import (
    Asset,
    exact_digest,
    is_litter,
    is_skill_name,
    refusal_of,
)
from recollect_client._shared.files import client_lock, digest, file_key, remove, write_state
from recollect_client._skills import store

# A host that crashes never says that its session has ended.
_HOLD_SECONDS = 24 * 3600
_IGNORE_FILE = ".gitignore"
_IGNORE_ALL = "# Recollect keeps this copy of a team skill. Change the skill in the portal.\n*\n"


class Copies:
    """The skills in one folder.

    A `with` block holds the folder's lock, and ends by removing the copies that nobody holds.
    """

    def __init__(self, folder: str, *, timeout: float) -> None:
        self.folder = folder
        self._lock = client_lock(file_key(folder), timeout)
        self.changed = False
        # Skills that the user's own files keep out, with the revision that was offered.
        self.blocked: dict[str, int] = {}
        self.removed: dict[str, int] = {}
        # Those with scripts that this device may not have, as the manifest describes them.
        self.held: list[dict[str, Any]] = []
        # Those whose files have yet to arrive.
        self.missing: list[str] = []

    def __enter__(self) -> Self:
        self._lock.__enter__()
        self._inventory = store.read_inventory(self.folder)
        self.copies: dict[str, dict[str, Any]] = self._inventory["copies"]
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._remove_unused()
        finally:
            self._lock.__exit__(None, None, None)

    def install(
        self, manifest: dict[str, Any], *, holder: str, project: str, other_folders: list[str]
    ) -> None:
        """Bring the copies in line with a manifest. Only its `scripts` lets any script in."""
        self._inventory["project"], state = project, manifest["state"]
        self.held = [each for each in manifest.get("held", []) if is_skill_name(each["name"])]
        bundles = [bundle for bundle in manifest["skills"] if is_skill_name(bundle["name"])]
        if not manifest["scripts"]:
            bundles = [bundle for bundle in bundles if not bundle.get("has_scripts")]
            self.drop_scripts()
        names = [bundle["name"] for bundle in bundles]
        for name in self.copies.keys() - {*names, *manifest["elsewhere"]}:
            self.drop(name)
        # Without a state until all is in place, so that the next prompt tries again.
        hold = {"state": None, "names": names, "at": time.time()}
        self._inventory["holders"][holder] = hold
        for bundle in bundles:
            if (files := _files_of(bundle)) is None:
                self.missing.append(bundle["name"])
                state = None
            elif self._would_hide_users_skill(bundle["name"], files, other_folders):
                self.blocked[bundle["name"]] = bundle["revision"]
                self.drop(bundle["name"])
            else:
                self._write(bundle, files)
        hold["state"] = state
        store.prune_bundles()

    def release(self, *holders: str) -> None:
        for holder in holders:
            self._inventory["holders"].pop(holder, None)

    def drop_scripts(self) -> None:
        """Remove the copies that have scripts, pinned or not."""
        for name in [name for name, copy in self.copies.items() if copy.get("has_scripts")]:
            self.drop(name)
            # So that every session asks again, in case scripts are soon allowed again.
            for hold in self._inventory["holders"].values():
                hold["state"] = None

    def drop(self, name: str) -> None:
        """Remove a copy. One that its user has edited stays as theirs, and git may see it."""
        if not (copy := self.copies.get(name)):
            return
        root = os.path.join(self.folder, name)
        paths = {_IGNORE_FILE} if self._is_edited(name) else set(copy["files"])
        # If only litter such as .DS_Store remains, the .gitignore stays to hide it.
        found = (os.path.join(folder, file) for folder, _, files in os.walk(root) for file in files)
        others = {os.path.relpath(path, root).replace(os.sep, "/") for path in found}
        others -= set(copy["files"])
        if others and all(map(is_litter, others)) and not self._is_edited(name):
            paths.discard(_IGNORE_FILE)
        for path in paths:
            if self._is_ours(name, path):
                remove(os.path.join(root, path))
                _remove_empty_folders(root, path)
        del self.copies[name]
        self.removed[name], self.changed = copy["revision"], True

    def describe(self) -> list[dict[str, Any]]:
        """Return each skill's state, as `skills.report` takes it."""
        states = {name: (revision, "removed") for name, revision in self.removed.items()}
        states |= {name: (revision, "blocked") for name, revision in self.blocked.items()}
        states |= {each["name"]: (each["revision"], "held") for each in self.held}
        for name, copy in self.copies.items():
            states[name] = (copy["revision"], "pinned" if copy["pinned"] else "temporary")
        return [
            {"name": n, "revision": revision, "state": s} for n, (revision, s) in states.items()
        ]

    def _would_hide_users_skill(
        self, name: str, files: dict[str, Asset], other_folders: list[str]
    ) -> bool:
        for other in map(os.path.realpath, other_folders):
            is_taken = other != self.folder and os.path.lexists(os.path.join(other, name))
            if is_taken and name not in store.read_inventory(other)["copies"]:
                return True
        root = os.path.join(self.folder, name)
        if name not in self.copies:
            # Without a SKILL.md it is no skill, but only what was left beside an earlier copy.
            if os.path.isfile(root) or _has_users_ignore_file(root):
                return True
        elif self._is_edited(name):
            return True
        owned = self.copies.get(name, {}).get("files", {})
        added = (os.path.join(root, path) for path in files if path not in owned)
        return any(os.path.lexists(path) or _has_link(path) for path in added)

    def _is_edited(self, name: str) -> bool:
        return not all(self._is_ours(name, path) for path in self.copies[name]["files"])

    def _is_ours(self, name: str, path: str) -> bool:
        """Return whether a file is as it was written, or missing, as after `git clean`."""
        file = os.path.join(self.folder, name, *path.split("/"))
        if _has_link(file):
            return False
        try:
            return digest(Path(file).read_bytes()) in self.copies[name]["files"][path]
        except OSError as error:
            return isinstance(error, FileNotFoundError)

    def _write(self, bundle: dict[str, Any], files: dict[str, Asset]) -> None:
        contents = {_IGNORE_FILE: Asset(_IGNORE_ALL.encode())} | files
        wanted = {path: [digest(file.data)] for path, file in contents.items()}
        root = os.path.join(self.folder, bundle["name"])
        copy = self.copies.setdefault(bundle["name"], {"files": {}, "pinned": False})
        copy["revision"], old = bundle["revision"], copy["files"]
        # The bundle's digest also covers which files are executable.
        is_current = old == wanted and copy.get("digest") == bundle["digest"]
        if is_current and all(os.path.exists(os.path.join(root, path)) for path in wanted):
            return
        has_scripts = bool(bundle.get("has_scripts"))
        copy["has_scripts"] = copy.get("has_scripts") or has_scripts
        # Recorded first, so that a hook that is killed leaves no file without an owner.
        copy["files"] = {path: old.get(path, []) + wanted.get(path, []) for path in old | wanted}
        folder = self.folder
        while not os.path.lexists(folder):
            self._inventory["created"] = sorted({*self._inventory["created"], folder}, reverse=True)
            folder = os.path.dirname(folder)
        self._save()
        for path in old.keys() - wanted.keys():
            remove(os.path.join(root, path))
            _remove_empty_folders(root, path)
        for path, file in contents.items():
            _replace(os.path.join(root, path), file)
        copy.update(files=wanted, digest=bundle["digest"], has_scripts=has_scripts)
        self.changed = True

    def _remove_unused(self) -> None:
        holders = self._inventory["holders"]
        expiry = time.time() - _HOLD_SECONDS
        self.release(*[key for key, hold in holders.items() if hold["at"] < expiry])
        held = {name for hold in holders.values() for name in hold["names"]}
        for name in [name for name, copy in self.copies.items() if not copy["pinned"]]:
            if name not in held:
                self.drop(name)
        if not self.copies:
            for folder in self._inventory["created"]:
                with suppress(OSError):
                    os.rmdir(folder)
            self._inventory["created"] = []
        if self.copies or any(hold["state"] != "" for hold in holders.values()):
            self._save()
        else:
            remove(store.inventory_path(self.folder))

    def _save(self) -> None:
        write_state(store.inventory_path(self.folder), self._inventory)


def _files_of(bundle: dict[str, Any]) -> dict[str, Asset] | None:
    """Return the files to install, or None if they are not at hand or not the approved ones."""
    if (contents := store.bundle_contents(bundle)) is None:
        return None
    texts = {path: text.encode() for path, text in contents["files"].items()}
    if not bundle.get("has_scripts"):
        return {path: Asset(data) for path, data in texts.items() if not refusal_of(path)}
    if exact_digest(**contents) != bundle["digest"]:
        store.forget_bundle(bundle["digest"])
        return None
    binaries = {path: base64.b64decode(text) for path, text in contents["binaries"].items()}
    return {
        path: Asset(data, executable=path in contents["executables"])
        for path, data in (texts | binaries).items()
        if not refusal_of(path, scripts=True)
    }


def _has_users_ignore_file(root: str) -> bool:
    try:
        return Path(root, _IGNORE_FILE).read_bytes() != _IGNORE_ALL.encode()
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def _has_link(path: str) -> bool:
    """Return whether the path goes through a symbolic link, which only the user can have made."""
    return os.path.realpath(path) != os.path.normpath(path)


def _replace(path: str, content: Asset) -> None:
    """Write a file atomically, since another session may be reading it."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    opener = partial(os.open, mode=0o777 if content.executable else 0o666)
    try:
        with open(draft, "xb", opener=opener) as file:
            file.write(content.data)
        os.replace(draft, path)
    finally:
        remove(draft)


def _remove_empty_folders(root: str, path: str) -> None:
    with suppress(OSError):
        while path:
            path = path.rpartition("/")[0]
            os.rmdir(os.path.join(root, path))
