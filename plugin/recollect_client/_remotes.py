"""One name for a repository, however its remote is spelled."""

from recollect_client._patterns import lazy_pattern

_ROOT_COMMIT = lazy_pattern(r"root:[0-9a-fA-F]+")
# A remote helper's name may come first, as in `hg::https://`.
_SCHEME = lazy_pattern(r"(?:[\w+.-]+::)?[A-Za-z][A-Za-z0-9+.-]*://")
# An address that was pasted with its password, but without its scheme.
_PASSWORD = lazy_pattern(r"[^/:@\[]+:[^/]*@(?=[^/:@]+/|\[[^\]/]+\]/)")
# Git's scp-like form. A single letter before the colon is a Windows drive.
_SCP_FORM = lazy_pattern(r"(?:[^/]*@)?(?P<host>\[[^\]/]+\]|[^/:@\[\]]{2,}):(?P<path>.*)", "s")
_URL_REST = lazy_pattern(r"(?P<host>\[[^\]/]+\]|[^/:]*)[^/]*(?P<path>.*)", "s")
_HOST_AND_PATH = lazy_pattern(r"(?![A-Za-z]:)[\w\[][^/\\]*/")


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
        remote = lowered
    return _without_suffixes(remote)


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
