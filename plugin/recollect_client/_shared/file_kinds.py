"""Kinds of file that client and server agree on: documents, code, and a project's settings."""

import re
from enum import StrEnum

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
_LOCK_FILE = re.compile(r"(?i)[._-]lock(?:\.\w+)?$")


def extension_of(path: str) -> str:
    """Return the extension in lower case and without its dot. `.gitignore` has none."""
    stem, _, extension = _name_of(path).rpartition(".")
    return extension if stem else ""


def is_prose(path: str) -> bool:
    return extension_of(path) in _PROSE or _name_of(path) in _PROSE_NAMES


def _name_of(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2].strip().lower()


class Role(StrEnum):
    MANIFEST = "manifest"
    CI = "CI file"
    TASKS = "task script"
    TOOL_SETTINGS = "tool configuration"


_NAMES = {
    Role.MANIFEST: r"""
        pyproject\.toml | setup\.cfg | pipfile | environment\.ya?ml
      | (?:[\w.-]*[_-])?requirements[\w.-]*\.(?:txt|in) | requirements/[\w.-]+\.(?:txt|in)
      | package\.json | pnpm-workspace\.yaml | deno\.jsonc? | cargo\.toml | go\.(?:mod|work)
      | gemfile | [^/]+\.gemspec | composer\.json | mix\.exs | pubspec\.yaml | package\.swift
      | pom\.xml | (?:build|settings)\.gradle(?:\.kts)? | libs\.versions\.toml | build\.sbt
      | [^/]+\.[cf]sproj | directory\.packages\.props | cmakelists\.txt | vcpkg\.json
      | \.(?:python|node|ruby|go|java)-version[\w-]* | \.nvmrc | \.tool-versions
      | rust-toolchain(?:\.toml)?
    """,
    Role.CI: r"""
        \.github/(?:workflows/[^/]+|actions/.+/action|dependabot)\.ya?ml
      | \.(?:circleci|buildkite|woodpecker|(?:forgejo|gitea)/workflows)/[^/]+\.ya?ml
      | (?:\.gitlab-ci|\.travis|\.drone|\.?appveyor|(?:azure|bitbucket)-pipelines)\.ya?ml
      | \.(?:readthedocs|goreleaser)\.ya?ml | jenkinsfile
    """,
    Role.TASKS: r"""
        (?:gnu)?makefile | [^/]+\.mk | \.?justfile | taskfile\.ya?ml | rakefile | procfile
      | \.?mise\.toml | \.?mise[/-]tasks/.+ | \.?mise/config\.toml | tox\.(?:ini|toml) | noxfile\.py
      | (?:docker|container)file(?:\.(?!md$)[\w-]+)? | [^/]+\.dockerfile | devcontainer\.json
      | (?:docker-)?compose(?:[.-][\w.-]+)?\.ya?ml
      | (?:scripts?|bin|hack|\.?ci)/(?:[^/]+/)?(?:[^/.]+|[^/]+\.(?:sh|bash|ps1))
      | (?:install|setup|bootstrap|build|test|release|deploy|dev|run)[\w-]*\.(?:sh|ps1)
    """,
    Role.TOOL_SETTINGS: r"""
        \.pre-commit-config\.yaml | lefthook\.ya?ml | \.editorconfig | codeowners
      | \.?(?:ruff|rustfmt|clippy)\.toml | \.?(?:mypy|pytest)\.ini | \.flake8 | \.coveragerc
      | tsconfig\.json | biome\.jsonc? | \.(?:eslint|prettier)rc(?:\.(?:json|ya?ml))?
      | \.(?:golangci|rubocop)\.ya?ml
    """,
}


def role_of(path: str) -> Role | None:
    """Return the part that a file plays in how its project is built, checked and run, if any."""
    path = path.replace("\\", "/")
    if _LOCK_FILE.search(path):
        return None
    for role, names in _NAMES.items():
        if re.search(rf"(?ix)(?:^|/)(?:{names})$", path):
            return role
    return None
