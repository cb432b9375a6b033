"""What client and server agree on about files."""

LARGEST_FILE = 10 * 1024 * 1024
TOO_LARGE = f"It is larger than {LARGEST_FILE >> 20} MiB. Split it."

LANGUAGES = {
    "py": "python",
    "pyi": "python",
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    "tsx": "tsx",
    "go": "go",
    "rs": "rust",
}
# The server converts these, which takes far longer than reading text.
CONVERTED = frozenset(
    """pdf docx docm xlsx xlsm xlsb xls pptx odt ods odp rtf html htm xhtml epub eml
    ipynb""".split()  # noqa: SIM905
)
_PROSE = frozenset({"md", "markdown", "mdx", "mdc", "rst", "adoc", "txt", "text", "org"})
_PROSE_NAMES = frozenset(
    {"readme", "contributing", "changelog", "changes", "install", "notes", ".cursorrules"}
)


def extension_of(path: str) -> str:
    """In lower case and without its dot. A name such as `.gitignore` has none."""
    stem, _, extension = _name_of(path).rpartition(".")
    return extension if stem else ""


def is_prose(path: str) -> bool:
    return extension_of(path) in _PROSE or _name_of(path) in _PROSE_NAMES


def _name_of(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2].strip().lower()
