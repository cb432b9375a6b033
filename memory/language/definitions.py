"""Where code defines a name, as against where it only uses it."""

import re
from collections.abc import Iterable

from memory.language.terms import EXACT, joined

DEFINITION = re.compile(
    r"^([ \t]*)(?:(?:export|default|async|pub(?:\(\w+\))?|public|private|static|abstract) )*"
    r"((?:class|def|function|func|fn|impl|struct|trait|interface|enum|module) (\w+))",
    re.MULTILINE,
)
_DEFINED = "()"


def definition_terms(code: str) -> list[str]:
    return [joined(found[3]) + _DEFINED for found in DEFINITION.finditer(code)]


def definitions_wanted(terms: Iterable[str]) -> list[str]:
    """The terms that a definition of each of a query's identifiers would have."""
    return [term + _DEFINED for term in terms if term.startswith(EXACT)]
