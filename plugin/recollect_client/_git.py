"""What a hook needs to know about a git checkout, read from its files because that is quick."""

import os

from recollect_client import __version__
from recollect_client._errors import Ignoring
from recollect_client._files import client_path, file_key, read_state, write_state
from recollect_client._patterns import lazy_pattern
from recollect_client._typing import Iterator, NamedTuple

_REMOTE_SECTION = lazy_pattern(r'\[remote\s+"(.*)"\]', "i")
_URL_SETTING = lazy_pattern(r'url\s*=\s*(?:"([^"]*)"|(.*?)(?:\s+[#;].*)?$)', "i")


class Checkout(NamedTuple):
    root: str
    git_folder: str
    # All worktrees of a repository share this one.
    common_folder: str

    @property
    def main_root(self) -> str:
        """The root of the checkout that a worktree was made from; otherwise its own root."""
        if self.git_folder == self.common_folder:
            return self.root
        parent, name = os.path.split(self.common_folder)
        return parent if name == ".git" else self.common_folder

    def branch(self) -> str | None:
        head = _read(self.git_folder, "HEAD").partition("ref: refs/heads/")[2]
        # With the reftable format, HEAD holds this placeholder.
        return head if head not in ("", ".invalid") else None

    def head_commit(self) -> str:
        """Empty before the first commit, and with the reftable format."""
        head = _read(self.git_folder, "HEAD")
        if name := head.partition("ref: ")[2]:
            packed = f"{_read(self.common_folder, 'packed-refs')}\n".partition(f" {name}\n")
            head = _read(self.common_folder, name) or (packed[1] and packed[0].rpartition("\n")[2])
        return head if len(head) in (40, 64) and not head.strip("0123456789abcdef") else ""

    def remote(self) -> str | None:
        """The normalised URL of `origin`, or else of the first remote."""
        config = _read(self.common_folder, "config")
        # Kept, because reading it takes patterns that a prompt would wait for.
        path, key = self._state_path("remote"), file_key(config, __version__)
        if (state := read_state(path)).get("config") != key:
            state = {"config": key, "remote": _remote_in(config)}
            with Ignoring(OSError):
                write_state(path, state)
        return state["remote"] or None

    def root_commit(self) -> str | None:
        """The commit that `find_root_commit` last found: "" for none, None if it never ran."""
        return read_state(self._state_path("json")).get("commit")

    def find_root_commit(self, timeout: float) -> str:
        """Ask git, and keep the answer for later hooks."""
        import subprocess

        known = self.root_commit()
        command = ["git", "--git-dir", self.git_folder, "rev-list", "--max-parents=0"]
        try:
            commit = subprocess.run(
                [*command, "--first-parent", "HEAD", "--"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=timeout,
            ).stdout.strip()
        except (OSError, subprocess.TimeoutExpired):
            commit = known or ""
        # The oldest commit of a shallow clone is not the root.
        if commit in _read(self.common_folder, "shallow").split():
            commit = ""
        if commit != known:
            with Ignoring(OSError):
                write_state(self._state_path("json"), {"commit": commit})
        return commit

    def _state_path(self, suffix: str) -> str:
        return client_path("repositories", f"{file_key(self.common_folder)}.{suffix}")


def find_checkout(folder: str) -> Checkout | None:
    """Return the checkout that holds `folder`, which must be a real path."""
    home = os.path.realpath(os.path.expanduser("~"))
    for root in folder_and_parents(folder):
        # A repository of dotfiles does not make everything in the home folder one project.
        if root == home != folder:
            break
        git_folder = os.path.join(root, ".git")
        if pointer := _read(root, ".git").partition("gitdir: ")[2]:
            git_folder = os.path.join(root, pointer)
        if os.path.isfile(os.path.join(git_folder, "HEAD")):
            common_folder = os.path.join(git_folder, _read(git_folder, "commondir"))
            return Checkout(root, os.path.realpath(git_folder), os.path.realpath(common_folder))
    return None


def folder_and_parents(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def _remote_in(config: str) -> str:
    from recollect_client._remotes import normalise_remote

    urls: dict[str, str] = {}
    remote_name = None
    for line in map(str.strip, config.splitlines()):
        if line.startswith("["):
            section = _REMOTE_SECTION.match(line)
            remote_name = section[1] if section else None
        elif remote_name and (url := _URL_SETTING.match(line)):
            urls.setdefault(remote_name, url[1] or url[2] or "")
    return normalise_remote(urls.get("origin") or next(iter(urls.values()), ""))


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""
