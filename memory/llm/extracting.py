"""Learning one window of a source from a model's answer."""

from collections.abc import Sequence

from brains.access import personal_brain_of
from brains.text import scrub_written
from memory.claims.evidence import Evidence, locate_among
from memory.claims.predicates import predicates_of
from memory.claims.relatives import EVENT_KINDS
from memory.claims.revising import lock_claims
from memory.claims.schemas import CLAIM_CHARACTERS
from memory.learning.findings import Finding
from memory.learning.services import record_finding
from memory.llm import prompts
from memory.llm.backlog import may_send
from memory.llm.providers import Question
from memory.models import Citation, Claim, ModelPolicy, ModelWork, Passage, Source
from recollect_client._text import clean_text

_MOST_CLAIMS = 12
_MOST_QUOTES = 8


class Window:
    def __init__(self, policy: ModelPolicy, work: ModelWork) -> None:
        assert work.source is not None
        self.work, self.source = [work], work.source
        self._passages = work.source.passages.filter(position__range=(work.first, work.last))
        # Asked again now, because the policy may have narrowed while the window waited.
        self._sent = [passage for passage in self._passages.all() if may_send(policy, passage)]

    def question(self) -> Question[prompts.Extraction] | None:
        if not self._sent or self.source.replaced_at:
            return None
        return prompts.ask_to_extract(self._sent, predicates_of(self.source.brain))

    def apply(self, answer: prompts.Extraction | None) -> bool:
        lock_claims(self.source.brain_id, personal_brain_of(self.source.author).pk)
        passages = list(self._passages.all())
        # An answer about text that was erased meanwhile could bring it back.
        if not {passage.text for passage in self._sent} <= {passage.text for passage in passages}:
            return False
        for extracted in answer.claims[:_MOST_CLAIMS] if answer else []:
            finding = _as_finding(extracted, passages, self.source)
            if finding.text and not _is_known_by_rule(finding):
                record_finding(self.source, finding, Claim.Proposer.MODEL)
        return True


def _as_finding(
    extracted: prompts.ExtractedClaim, passages: Sequence[Passage], source: Source
) -> Finding:
    text = _tidy(extracted.text, CLAIM_CHARACTERS)
    quotes = [(cited.passage, _tidy(cited.quote, CLAIM_CHARACTERS)) for cited in extracted.quotes]
    evidence = [
        locate_among(quote, [passage for passage in passages if passage.position == position])
        for position, quote in quotes[:_MOST_QUOTES]
        if quote
    ]
    return Finding(
        kind=Claim.Kind(extracted.kind),
        text=text,
        evidence=evidence or [Evidence(text, None)],
        # In a document, "I" is not necessarily whoever imported it.
        personal=extracted.personal and source.kind == Source.Kind.SESSION,
        subject=_tidy(extracted.subject, 200),
        predicate=_tidy(extracted.predicate, 60),
        value=_tidy(extracted.value, 500),
    )


def _tidy(text: str | None, limit: int) -> str:
    return scrub_written(clean_text(text or "")).strip()[:limit]


def _is_known_by_rule(finding: Finding) -> bool:
    """Whether a rule has already made a claim of the same words, or of the same fix."""
    cited = Citation.objects.filter(passage__in=finding.passages, claim__origin=Claim.Proposer.RULE)
    if finding.kind in EVENT_KINDS:
        return cited.filter(claim__kind=finding.kind).exists()
    statements = cited.filter(kind=Passage.Kind.PROMPT).exclude(
        claim__kind__in=[Claim.Kind.HANDOVER, Claim.Kind.INVESTIGATION]
    )
    quotes = list(statements.values_list("quote", flat=True))
    return not finding.value and all(
        any(item.quote in quote or quote in item.quote for quote in quotes)
        for item in finding.evidence
    )
