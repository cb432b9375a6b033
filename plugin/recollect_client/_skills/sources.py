"""Find the skills to publish at a path, on this machine or in a commit of a git repository."""

import os
import posixpath
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from glob import glob
from typing import NamedTuple, Protocol

from recollect_client._hosts.registry import all_hosts
from recollect_client._local.commits import Git
from recollect_client._shared import bundles
from recollect_client._shared.bundles import INSTRUCTIONS_FILE, SKILL_FILE, Entry, Files
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import LARGEST_FILE, TOO_LARGE
from recollect_client._shared.read_guard import ReadGuard
from recollect_client._shared.redaction.scrubbing import redact
from recollect_client._shared.remotes import normalise_remote

_GIT_SECONDS = 600


class Reading(Protocol):
    def __call__(self, *, scripts: bool) -> Files: ...


class Source(NamedTuple):
    """One skill, or one file of instructions."""

    path: str
    read: Reading
    # Where in git it is, as `skills.publish` takes that.
    origin: dict[str, str] | None = None


def sources_at(given: str) -> list[Source]:
    """Return the sources at a path. A folder with no SKILL.md stands for the skills in it."""
    path = os.path.abspath(os.path.expanduser(given))
    if not os.path.exists(path):
        raise RecollectError("usage", f"There is no {given}. Check the path.")
    if not os.path.isdir(path):
        entry = Entry(path.replace(os.sep, "/"), partial(ReadGuard().read, path))
        return [Source(path, partial(_read_file, entry))]
    inside = [*os.listdir(path), *glob("*/*", root_dir=path, include_hidden=True)]
    found = _bundles_among([each.replace(os.sep, "/") for each in inside], given)
    if found == [""]:
        return [Source(path, partial(bundles.read_folder, path))]
    return [source for name in found for source in sources_at(os.path.join(path, name))]


class Repository(Git):
    """Reads one commit from git's objects. With no checkout, no hook or filter of git's runs."""

    def __init__(self, root: str) -> None:
        super().__init__(root, timeout=_GIT_SECONDS)
        self._origin: dict[str, str] = {}
        self._entries: dict[str, Entry] = {}

    def use_local(self, ref: str) -> None:
        self._require("rev-parse", "--git-dir")
        name = self.ask("remote", "get-url", "origin") or os.path.basename(self._root)
        self._use(name, ref, self.resolve(ref))

    def fetch(self, url: str, ref: str) -> None:
        # To `git fetch`, a ref with `+`, `:`, `*` or `^` would be a rule, and not a name.
        if ref.startswith(("-", "+")) or not self.ask(
            "check-ref-format", "--normalize", f"r/{ref}"
        ):
            raise RecollectError("usage", f"{ref} is not the name of a branch, a tag or a commit.")
        self._require("init", "--quiet", "--template=")
        options = ("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules")
        try:
            self._require("-c", "protocol.ext.allow=never", "fetch", *options, "--", url, ref)
        except RecollectError as error:
            advice = "Check the address, your access and --ref. A commit needs its whole id."
            raise RecollectError("git", f"{redact(error.message)}\n{advice}") from None
        self._use(url, ref, self.resolve("FETCH_HEAD"))

    def sources_at(self, given: str) -> list[Source]:
        path = posixpath.normpath(given.replace("\\", "/").strip("/") or ".")
        path = "" if path == "." else path
        self._refuse_pointers(path)
        origin = self._origin | {"path": path}
        if entry := self._entries.get(path):
            return [Source(path, partial(_read_file, entry), origin)]
        prefix = path and f"{path}/"
        inside = [
            entry._replace(path=entry.path.removeprefix(prefix))
            for entry in self._entries.values()
            if entry.path.startswith(prefix)
        ]
        if not inside:
            raise RecollectError(
                "usage",
                f"There is no {given} in commit {origin['commit'][:12]}. Give a path from the "
                "repository's root, or `.` for the root.",
            )
        found = _bundles_among([entry.path for entry in inside], given)
        if found == [""]:
            name = posixpath.basename(path or origin["repository"])
            return [Source(path or ".", partial(bundles.read_skill, name, inside), origin)]
        return [source for name in found for source in self.sources_at(prefix + name)]

    def _use(self, remote: str, ref: str, commit: str) -> None:
        if not commit:
            raise RecollectError("git", f"There is no commit {ref} in that repository.")
        self._origin = {"repository": _shown_name(remote), "ref": ref, "commit": commit}
        listing = self._require("ls-tree", "-r", "-z", "--long", "--full-tree", commit)
        for row in filter(None, listing.decode(errors="replace").split("\0")):
            facts, _, path = row.partition("\t")
            mode, _, blob_id, size = facts.split()
            self._entries[path] = Entry(
                path, partial(self._read, path, blob_id, size), int(mode, 8)
            )

    def _read(self, path: str, blob_id: str, size: str) -> bytes | None:
        if int(size) > LARGEST_FILE:
            raise RecollectError("file", TOO_LARGE)
        return None if ReadGuard().is_listed(path) else self._require("cat-file", "blob", blob_id)

    def _refuse_pointers(self, path: str) -> None:
        """Raise if the path is a link or a submodule, or lies behind one."""
        while path:
            if (entry := self._entries.get(path)) and not stat.S_ISREG(entry.mode):
                if stat.S_ISLNK(entry.mode):
                    raise RecollectError(
                        "git", f"{path} is a symbolic link. Give its target's path."
                    )
                raise RecollectError("git", f"{path} is a submodule. Give its repository as --git.")
            path = posixpath.dirname(path.lstrip("/"))


@contextmanager
def open_repository(given: str, ref: str | None) -> Iterator[Repository]:
    """Open a commit of the repository in a folder, or fetch it from an address for the block."""
    folder = os.path.abspath(os.path.expanduser(given))
    if os.path.isdir(folder):
        repository = Repository(folder)
        repository.use_local(ref or "HEAD")
        yield repository
        return
    with tempfile.TemporaryDirectory(prefix="recollect-", ignore_cleanup_errors=True) as scratch:
        repository = Repository(scratch)
        repository.fetch(given, ref or "HEAD")
        yield repository


def _shown_name(remote: str) -> str:
    """Return a repository's name for the skill's page. One on this machine loses its path."""
    name = normalise_remote(remote)
    # To git, a remote is a path unless a colon follows its host or scheme.
    is_local = remote.lower().startswith("file:") or not re.match(r"[^/\\]{2,}:", remote)
    return re.split(r"[/\\]", name)[-1] if is_local else name


def _bundles_among(paths: list[str], given: str) -> list[str]:
    """Return the places of a folder's bundles, given its paths. The folder itself is ""."""
    parts = (path.rpartition("/") for path in paths)
    folders = {folder for folder, _, name in parts if name.lower() == SKILL_FILE.lower()}
    if "" in folders:
        return [""]
    skills = sorted(folder for folder in folders if "/" not in folder)
    if found := skills or [path for path in paths if path == INSTRUCTIONS_FILE]:
        return found
    hint = f" There is one in {min(folders)}." if folders else ""
    raise RecollectError("usage", f"{given} holds no SKILL.md, no skills and no AGENTS.md.{hint}")


def _read_file(entry: Entry, *, scripts: bool) -> Files:
    """Read a zip, or a lone file without its neighbours."""
    folder, name = posixpath.split(entry.path)
    if name.lower().endswith((".zip", ".skill")):
        return bundles.read_zip(entry.read() or b"", scripts=scripts)
    if any(name == host.instructions_file for host in all_hosts().values()):
        name = INSTRUCTIONS_FILE
    return bundles.read_skill(
        posixpath.basename(folder), [entry._replace(path=name)], scripts=False
    )
