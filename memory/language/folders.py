"""Folders as the scope of a claim or an instruction file."""

import re

_DEEPEST = 20
_INSTRUCTIONS = re.compile(
    r"(?i)(?:(?P<folder>.*?)/)??(?:(?:\.claude/)?(?:agents|claude|gemini)\.md|\.cursorrules"
    r"|\.cursor/rules/.+\.mdc|\.github/(?:copilot-instructions|instructions/.+\.instructions)\.md)"
)


def is_instruction_file(path: str) -> bool:
    return bool(_INSTRUCTIONS.fullmatch(path))


def folder_of_instructions(path: str) -> str:
    """Return the folder that an instruction file governs. Any other file has none."""
    found = _INSTRUCTIONS.fullmatch(path)
    return (found and found["folder"]) or ""


def is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def folders_above(path: str) -> list[str]:
    """Return the root, which is empty, and each folder down to the path itself."""
    steps = path.split("/")[:_DEEPEST] if path else []
    return ["/".join(steps[:end]) for end in range(len(steps) + 1)]
