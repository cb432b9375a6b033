"""Every name by which a checkout's repository may be known. It runs when git's settings change."""

import os
import re
import subprocess
from functools import cache

from recollect_client._remotes import normalise_remote, with_ssh_host

_SECONDS = 0.4
_MOST_NAMES = 6
_REMOTE_SECTION = re.compile(r'(?i)\[remote\s+"(.*)"\]')
_URL_SETTING = re.compile(r'(?i)url\s*=\s*(?:"([^"]*)"|(.*?)(?:\s+[#;].*)?$)')
_FETCH_LINE = re.compile(r"(?m)^(\S+)\t(.*) \(fetch\)")
# Unlike an alias such as `gh`, `work` or `github.com-work`.
_PUBLIC_HOST = re.compile(r"[^/]+\.[a-z]{2,}/")


def remote_names(git_folder: str, config: str) -> list[str]:
    """Return the names of `origin`, or else of the first remote, and of its forks and mirrors.

    The best comes first. A fork has its upstream's last name, and a project that was made from a
    template does not.
    """
    written = _urls_in(config)
    if not written:
        return []
    expanded = dict(_FETCH_LINE.findall(_output_of("git", "--git-dir", git_folder, "remote", "-v")))
    names = {remote: _spellings(url, expanded.get(remote, url)) for remote, url in written.items()}
    own = "origin" if "origin" in names else next(iter(names))
    project = {name.rpartition("/")[2] for name in names[own]}
    related = [
        name
        for remote in dict.fromkeys(["upstream", own, *names])
        if any(name.rpartition("/")[2] in project for name in names.get(remote, ()))
        for name in names[remote]
    ]
    related.sort(key=lambda name: not _PUBLIC_HOST.match(name))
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
            section = _REMOTE_SECTION.match(line)
            remote = section[1] if section else None
        elif remote and (url := _URL_SETTING.match(line)):
            urls.setdefault(remote, url[1] or url[2] or "")
    return urls


def _output_of(*command: str) -> str:
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return result.stdout.decode(errors="replace")
