"""The files that say how a project is built, checked and run, known by their paths."""

import re
from enum import StrEnum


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
_PATTERNS = {role: re.compile(rf"(?ix)(?:^|/)(?:{names})$") for role, names in _NAMES.items()}
_LOCK_FILE = re.compile(r"(?i)[._-]lock(?:\.\w+)?$")


def role_of(path: str) -> Role | None:
    path = path.replace("\\", "/")
    if _LOCK_FILE.search(path):
        return None
    return next((role for role, pattern in _PATTERNS.items() if pattern.search(path)), None)
