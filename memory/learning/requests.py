"""The rule for what a user asks to have remembered."""

import re
from collections.abc import Iterator, Sequence

from memory.claims.evidence import Evidence
from memory.learning.findings import Finding
from memory.models import Claim, Passage

_PASTED = re.compile(r"```.*?(?:```|\Z)|^\s*>[^\n]*", re.DOTALL | re.MULTILINE)
_REQUEST = re.compile(
    r"""(?:^|(?<=[.!?]\s))\s*(?:(?:please|also|and|ok|okay),?\s+)*
    (?:(?:remember|keep\ in\ mind)(?:\ this)?\s*(?::|,|\ that\b)|for\ future\ reference\s*[:,])
    \s*(?P<statement>[^\n]{3,1000}?)(?=(?<=[.!?])\s|$)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def find_requests(passages: Sequence[Passage]) -> Iterator[Finding]:
    for passage in passages:
        if passage.kind != Passage.Kind.PROMPT:
            continue
        for request in _REQUEST.finditer(_PASTED.sub("\n", passage.text)):
            statement = request["statement"].strip()
            if not statement.endswith("?"):
                yield Finding(Claim.Kind.NOTE, statement, [Evidence(request[0].strip(), passage)])
