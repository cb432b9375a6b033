"""What a section of settings is about, in the words that people ask with.

A file says `mypy`, and a newcomer asks for the type checker.
"""

import re

_TOOLS = {
    "linter": "ruff flake8 pylint eslint biome oxlint clippy golangci rubocop shellcheck",
    "formatter": "ruff-format black isort prettier biome rustfmt gofmt gofumpt",
    "type checker": "mypy pyright tsc",
    "test runner": "pytest unittest jest vitest mocha ava rspec phpunit junit nextest",
    "documentation": "sphinx-build mkdocs typedoc docusaurus",
    "dependency versions": "dependencies devDependencies require install_requires",
    "licence": "license",
    "supported versions": "requires-python python_requires engines rust-version",
}
_PATTERNS = {
    topic: re.compile(rf"(?i)\b(?:{'|'.join(tools.split())})\b") for topic, tools in _TOOLS.items()
}


def topics_of(settings: str) -> list[str]:
    return [topic for topic, pattern in _PATTERNS.items() if pattern.search(settings)]
