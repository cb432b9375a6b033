"""The rule for a user who says, unasked, that something which the Brain holds has changed."""

import re
from collections.abc import Iterator, Sequence

from django.db.models import Q

from memory.claims.evidence import Evidence
from memory.claims.relatives import EVENT_KINDS
from memory.language.reversals import Relation, announces_change, relate, without_retraction
from memory.language.stance import content_terms
from memory.learning.findings import Finding
from memory.learning.remarks import remarks_in
from memory.learning.statements import statements_in
from memory.models import Claim, Passage, Source

_COMPARED = 50
# A request to change something is a task, and tells nothing yet.
_TELLS = re.compile(r"(?i)we(?:'ve| have)? (?:no longer|don'?t|do not|\w+ed)\b")


def find_changes(source: Source, passages: Sequence[Passage]) -> Iterator[Finding]:
    for prompt in (passage for passage in passages if passage.kind == Passage.Kind.PROMPT):
        taken = [item.quote for finding in statements_in(prompt) for item in finding.evidence]
        for remark in remarks_in(prompt):
            text = remark.text
            tells = _TELLS.match(text) or without_retraction(text) != text
            is_new = not any(text in quote or quote in text for quote in taken)
            if tells and is_new and remark.is_firm and (old := _reversed_by(text, source)):
                kind, evidence = Claim.Kind(old.kind), [Evidence(text, prompt)]
                yield Finding(kind, without_retraction(text), evidence, standing=old.standing)


def _reversed_by(text: str, source: Source) -> Claim | None:
    if not announces_change(text):
        return None
    claims = source.brain.claims.filter(
        Q(repository=None) | Q(repository=source.repository_id),
        status=Claim.Status.ACTIVE,
        terms__overlap=list(content_terms(text)),
    )
    latest = claims.exclude(kind__in=EVENT_KINDS).order_by("-valid_from")[:_COMPARED]
    # One that it only contradicts will be disputed, which is better than left as it was.
    ending = (Relation.REVERSES, Relation.CONTRADICTS)
    return next((old for old in latest if relate(old.text, text) in ending), None)
