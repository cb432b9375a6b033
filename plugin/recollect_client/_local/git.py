"""What a hook needs to know about a git checkout, and the names of its repository.

Git's own files are read directly, which is quicker than running it. What takes git is cached.
"""

import os
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from recollect_client import __version__
from recollect_client._shared import files
from recollect_client._shared.remotes import normalise_remote, with_ssh_host

_USUAL_DEFAULTS = ("main", "master", "trunk")
_SETTINGS = ("~/.gitconfig", "~/.config/git/config", "~/.ssh/config")
_SECONDS = 0.4
_MOST_NAMES = 6
# Not compiled, since most hooks find the remotes in the cache.
_REMOTE_SECTION = r'(?i)\[remote\s+"(.*)"\]'
_URL_SETTING = r'(?i)url\s*=\s*(?:"([^"]*)"|(.*?)(?:\s+[#;].*)?$)'
_FETCH_LINE = r"(?m)^(\S+)\t(.*) \(fetch\)"
# Unlike an alias such as `gh`, `work` or `github.com-work`.
_PUBLIC_HOST = r"[^/]+\.[a-z]{2,}/"


class Remotes(NamedTuple):
    names: list[str]  # Normalised, with the best first.
    # What they were before `git remote set-url`, as after a rename.
    former: list[str]


class Checkout(NamedTuple):
    root: str
    git_folder: str
    # All worktrees of a repository share this one.
    common_folder: str

    @property
    def main_root(self) -> str:
        """Return the root of the checkout that a worktree was made from, or else its own."""
        if self.git_folder == self.common_folder:
            return self.root
        parent, name = os.path.split(self.common_folder)
        return parent if name == ".git" else self.common_folder

    def branch(self) -> str | None:
        head = _read(self.git_folder, "HEAD").partition("ref: refs/heads/")[2]
        # With the reftable format, HEAD holds this placeholder.
        return head if head not in ("", ".invalid") else None

    def head_commit(self) -> str:
        """Return the commit, or "" before the first one and with the reftable format."""
        head = _read(self.git_folder, "HEAD")
        if name := head.partition("ref: ")[2]:
            head = self._commit_of(name)
        return head if len(head) in (40, 64) and not head.strip("0123456789abcdef") else ""

    def is_on_unmerged_branch(self) -> bool:
        """Return whether it is on a branch other than the default one."""
        branch = self.branch()
        return branch is not None and branch not in (*_USUAL_DEFAULTS, self.default_branch())

    def default_branch(self) -> str | None:
        """Return origin's default branch, or else one with a usual name, or the current one."""
        head = _read(self.common_folder, "refs/remotes/origin/HEAD")
        named = head.partition("ref: refs/remotes/origin/")[2]
        usual = (name for name in _USUAL_DEFAULTS if any(self.tips_of(name)))
        return named or next(usual, None) or self.branch()

    def tips_of(self, branch: str) -> list[str]:
        """Return the commits of origin's branch and of the local one. A missing one is empty."""
        return [self._commit_of(f"refs/{place}/{branch}") for place in ("remotes/origin", "heads")]

    def remote(self) -> str | None:
        return next(iter(self.remotes().names), None)

    def remotes(self, *, saves: bool = True) -> Remotes:
        """Return the repository's names, from a cache that lasts until git's settings change."""
        config = _read(self.common_folder, "config")
        changed = (_modified_at(os.path.expanduser(path)) for path in _SETTINGS)
        path, key = self.state_path("remote"), files.file_key(config, __version__, *changed)
        if (state := files.read_state(path)).get("config") != key:
            names, clone = _remote_names(self.common_folder, config), self.clone_id()
            # Another project may since have been cloned into the same folder.
            earlier = [state.get("remote"), *state.get("former", ())]
            earlier = earlier if state.get("clone", clone) == clone else []
            state = {
                "config": key,
                "clone": clone,
                "remote": next(iter(names), ""),
                "others": names[1:],
                "former": [name for name in dict.fromkeys(earlier) if name and name not in names],
            }
            if saves:
                with suppress(OSError):
                    files.write_state(path, state)
        return Remotes(list(filter(None, [state["remote"], *state["others"]])), state["former"][:3])

    def clone_id(self) -> str:
        """Return a name for this clone and its worktrees."""
        # Git writes this file only once.
        made_at = _modified_at(os.path.join(self.common_folder, "description"))
        return files.file_key(self.common_folder, made_at)

    def root_commit(self) -> str | None:
        """Return what `find_root_commit` last found: "" for none, None if it never ran."""
        return files.read_state(self.state_path("json")).get("commit")

    def find_root_commit(self, timeout: float = _SECONDS) -> str:
        """Ask git for the first commit, and keep the answer for later hooks."""
        known = self.root_commit()
        command = ["git", "--git-dir", self.git_folder, "rev-list", "--max-parents=0"]
        command += ["--first-parent", "HEAD", "--"]
        commit = _output_of(*command, timeout=timeout, default=known or "").strip()
        # The oldest commit of a shallow clone is not the root.
        if commit in _read(self.common_folder, "shallow").split():
            commit = ""
        if commit != known:
            with suppress(OSError):
                files.write_state(self.state_path("json"), {"commit": commit})
        return commit

    def state_path(self, suffix: str) -> str:
        return files.client_path("repositories", f"{files.file_key(self.common_folder)}.{suffix}")

    def _commit_of(self, ref: str) -> str:
        if loose := _read(self.common_folder, ref):
            return loose
        before, found, _ = f"{_read(self.common_folder, 'packed-refs')}\n".partition(f" {ref}\n")
        return found and before.rpartition("\n")[2]


def find_checkout(folder: str) -> Checkout | None:
    """Return the checkout that holds `folder`, which must be a real path."""
    home = os.path.realpath(os.path.expanduser("~"))
    for root in files.folder_and_parents(folder):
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


def _remote_names(git_folder: str, config: str) -> list[str]:
    """Return the names of `origin`, or else of the first remote, and of its forks and mirrors.

    The best comes first. A fork has its upstream's last name, and a project that was made from a
    template does not.
    """
    written = _urls_in(config)
    if not written:
        return []
    listing = _output_of("git", "--git-dir", git_folder, "remote", "-v")
    expanded = dict(re.findall(_FETCH_LINE, listing))
    names = {remote: _spellings(url, expanded.get(remote, url)) for remote, url in written.items()}
    own = "origin" if "origin" in names else next(iter(names))
    project = {name.rpartition("/")[2] for name in names[own]}
    related = [
        name
        for remote in dict.fromkeys(["upstream", own, *names])
        if any(name.rpartition("/")[2] in project for name in names.get(remote, ()))
        for name in names[remote]
    ]
    related.sort(key=lambda name: not re.match(_PUBLIC_HOST, name))
    return list(dict.fromkeys(related))[:_MOST_NAMES]


def _spellings(written: str, expanded: str) -> list[str]:
    """Return a remote as it is written, after `insteadOf`, and after SSH's own aliases."""
    forms = (written, expanded, with_ssh_host(expanded, _ssh_host))
    return list(filter(None, map(normalise_remote, forms)))


@cache
def _ssh_host(alias: str) -> str:
    config = os.path.expanduser("~/.ssh/config")
    settings = _output_of("ssh", "-G", "-F", config, "--", alias) if os.path.exists(config) else ""
    found = re.search(r"(?m)^hostname (\S+)", settings)
    return found[1] if found else alias


def _urls_in(config: str) -> dict[str, str]:
    urls: dict[str, str] = {}
    remote = None
    for line in map(str.strip, config.splitlines()):
        if line.startswith("["):
            section = re.match(_REMOTE_SECTION, line)
            remote = section[1] if section else None
        elif remote and (url := re.match(_URL_SETTING, line)):
            urls.setdefault(remote, url[1] or url[2] or "")
    return urls


def _output_of(*command: str, timeout: float = _SECONDS, default: str = "") -> str:
    import subprocess  # Here, since most hooks find git's answers in the cache.

    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
        )
    except (OSError, subprocess.TimeoutExpired):
        return default
    return result.stdout.decode(errors="replace")


def _modified_at(path: str) -> str:
    try:
        return str(os.stat(path).st_mtime_ns)
    except OSError:
        return ""


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""
