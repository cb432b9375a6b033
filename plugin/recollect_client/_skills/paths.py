"""Which files a skill may hold. The server judges on publishing, and the client on installing."""

from recollect_client._file_kinds import extension_of
from recollect_client._patterns import lazy_pattern
from recollect_client._read_guard import refusal_by_name

SKILL_FILE = "SKILL.md"
INSTRUCTIONS_FILE = "AGENTS.md"
MOST_FILES = 200
LARGEST_BUNDLE = 1024 * 1024

# Not JSON or YAML: with those, hosts let a skill's folder declare hooks, tools and servers.
_TEXT = frozenset({"md", "markdown", "txt", "text", "rst", "csv", "tsv"})
_TEXT_NAMES = frozenset({"readme", "license", "licence", "notice", "changelog"})
_SCRIPTS = frozenset(
    [
        "sh",
        "bash",
        "zsh",
        "fish",
        "ps1",
        "bat",
        "cmd",
        "py",
        "js",
        "mjs",
        "cjs",
        "ts",
        "rb",
        "pl",
        "php",
        "lua",
    ]
)
_LITTER = frozenset({".ds_store", "thumbs.db", "desktop.ini", "__macosx", ".git", "__pycache__"})
_NOT_PORTABLE = lazy_pattern(
    r'[\x00-\x1f\x7f<>:"|?*\\\ufffd]|[. ]\Z|\A(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z)', "i"
)
_NAME = lazy_pattern(r"[a-z0-9]+(?:-[a-z0-9]+)*")


def is_skill_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and not _NOT_PORTABLE.search(name)


def is_litter(path: str) -> bool:
    """What an operating system or a tool leaves in a folder."""
    return not _LITTER.isdisjoint(path.lower().split("/"))


def escapes(path: str) -> bool:
    return path[1:2] == ":" or not {"", ".", "..", "~"}.isdisjoint(path.split("/"))


def refusal_of(path: str) -> str:
    """Why a file of this name is never installed, or "" if it may be."""
    steps = path.split("/")
    if escapes(path):
        return "It leads outside the skill's folder."
    if extension_of(path) in _SCRIPTS:
        return "It is a script."
    if any(step.startswith(".") for step in steps):
        return "Hosts read hidden files as settings."
    if extension_of(path) not in _TEXT and steps[-1].lower() not in _TEXT_NAMES:
        return "It is neither Markdown nor plain text."
    if len(path) > 200 or any(_NOT_PORTABLE.search(s) or len(s.encode()) > 255 for s in steps):
        return "Not every file system allows its name."
    if len(steps) > 1 and steps[-1].lower() == SKILL_FILE.lower():
        return "Hosts would take it for a further skill. Publish that one by itself."
    return refusal_by_name(path)
