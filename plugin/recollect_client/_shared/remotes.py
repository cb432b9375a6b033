"""One name for a repository, however its remote is spelled."""

import re
from collections.abc import Callable

_ROOT_COMMIT = re.compile(r"root:[0-9a-fA-F]+")
# A remote helper's name may come first, as in `hg::https://`.
_SCHEME = re.compile(r"(?:[\w+.-]+::)?[A-Za-z][A-Za-z0-9+.-]*://")
# An address that was pasted with its password, but without its scheme.
_PASSWORD = re.compile(r"[^/:@\[]+:[^/]*@(?=[^/:@]+/|\[[^\]/]+\]/)")
# Git's scp-like form. A single letter before the colon is a Windows drive.
_SCP_FORM = re.compile(r"(?:[^/]*@)?(?P<host>\[[^\]/]+\]|[^/:@\[\]]{2,}):(?P<path>.*)", re.S)
_URL_REST = re.compile(r"(?P<host>\[[^\]/]+\]|[^/:]*)[^/]*(?P<path>.*)", re.S)
_HOST_AND_PATH = re.compile(r"(?![A-Za-z]:)[\w\[][^/\\]*/")
_AZURE = r"dev.azure.com/\1/\2/\3"
# Where a forge spells one repository differently for SSH, HTTPS and its pages.
_FORGE_FORMS = (
    (r"(?:ssh|altssh|www)\.(github\.com|gitlab\.com|bitbucket\.org)(/.+)", r"\1\2"),
    (r"(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3/([^/]+)/([^/]+)/([^/]+)", _AZURE),
    (r"dev\.azure\.com/([^/]+)/([^/]+)/_git/([^/]+)", _AZURE),
    (r"dev\.azure\.com/([^/]+)/_git/(([^/]+))", _AZURE),
    (r"([\w-]+)\.visualstudio\.com(?:/defaultcollection)?/_git/(([^/]+))", _AZURE),
    (r"([\w-]+)\.visualstudio\.com(?:/defaultcollection)?/([^/]+)/_git/([^/]+)", _AZURE),
    # Bitbucket Server.
    (r"([^/]+)(?:/bitbucket|/stash)?/scm/([^/]+)/([^/]+)", r"\1/\2/\3"),
    (r"([^/]+)(?:/bitbucket|/stash)?/projects/([^/]+)/repos/([^/]+)(?:/browse)?", r"\1/\2/\3"),
)


def normalise_remote(remote: str) -> str:
    """Reduce a git remote to lower-case `host/path`, without user, password, port or `.git`.

    A plain name, a local path or `root:<commit>` keeps its form.
    """
    remote = remote.strip()
    if _ROOT_COMMIT.fullmatch(remote):
        return remote
    if lead := _SCHEME.match(remote) or _PASSWORD.match(remote):
        # Split at the last "@": people paste passwords that hold "/" or "@" unescaped.
        address = remote[lead.end() :].rpartition("@")[2]
        parts = _URL_REST.fullmatch(address.partition("?")[0].partition("#")[0])
    else:
        parts = _SCP_FORM.fullmatch(remote)
    if parts:
        remote = f"{parts['host']}/{parts['path'].lstrip('/')}".strip()
    # Forges ignore case, but a file system may not.
    if _HOST_AND_PATH.match(remote):
        # "İ" becomes two characters, which may make a host of what was too short to be one.
        if (lowered := remote.lower()) != remote and not parts and _SCP_FORM.fullmatch(lowered):
            return normalise_remote(lowered)
        remote = _without_suffixes(lowered)
        for pattern, plain in _FORGE_FORMS:
            if found := re.fullmatch(pattern, remote):
                return normalise_remote(found.expand(plain))
    return _without_suffixes(remote)


def with_ssh_host(remote: str, real_host: Callable[[str], str]) -> str:
    """Return an SSH remote under the name that `real_host` gives its host. Others stay the same."""
    if scheme := _SCHEME.match(remote):
        address = remote[scheme.end() :].rpartition("@")[2]
        parts = _URL_REST.fullmatch(address) if "ssh" in scheme[0] else None
    else:
        parts = _SCP_FORM.fullmatch(remote)
    return f"ssh://{real_host(parts['host'])}/{parts['path']}" if parts else remote


def _without_suffixes(name: str) -> str:
    end = len(name)
    while end:
        if name.endswith(".git", 0, end):
            end -= len(".git")
        elif name[end - 1] == "/" or name[end - 1].isspace():
            end -= 1
        else:
            break
    return name[:end]
