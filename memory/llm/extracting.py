"""Learning one window of a source from a model's answer."""

from collections.abc import Sequence

from pydantic import TypeAdapter, ValidationError

from brains.access import personal_brain_of
from brains.shapes import RelativePath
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
_MOST_FILES = 20
# A "yes" settles something only together with the exchange before it.
_EARLIER_PASSAGES = 2
_SPOKEN = (Passage.Kind.PROMPT, Passage.Kind.REPLY)
_PATH: TypeAdapter[str] = TypeAdapter(RelativePath)


class Window:
    def __init__(self, policy: ModelPolicy, work: ModelWork) -> None:
        assert work.source is not None
        self.work, self.source = [work], work.source
        passages = work.source.passages
        spoken = passages.filter(position__lt=work.first, kind__in=_SPOKEN).reverse()
        # Asked again now, because the policy may have narrowed while the window waited.
        self._earlier = [p for p in reversed(spoken[:_EARLIER_PASSAGES]) if may_send(policy, p)]
        window = passages.filter(position__range=(work.first, work.last))
        self._new = [passage for passage in window if may_send(policy, passage)]
        self._sent = self._earlier + self._new

    def question(self) -> Question[prompts.Extraction] | None:
        if not self._new or self.source.replaced_at:
            return None
        return prompts.ask_to_extract(self._new, self._earlier, predicates_of(self.source.brain))

    def apply(self, answer: prompts.Extraction | None) -> bool:
        lock_claims(self.source.brain_id, personal_brain_of(self.source.author).pk)
        passages = list(self.source.passages.filter(pk__in=[p.pk for p in self._sent]))
        # An answer about text that was erased meanwhile could bring it back.
        if not {passage.text for passage in self._sent} <= {passage.text for passage in passages}:
            return False
        for extracted in answer.claims[:_MOST_CLAIMS] if answer else []:
            finding = _as_finding(extracted, passages, self.source)
            is_old = all(item.passage in self._earlier for item in finding.evidence)
            if finding.text and not (is_old or _is_known(finding)):
                record_finding(self.source, finding, Claim.Proposer.MODEL)
        return True


def _as_finding(
    extracted: prompts.ExtractedClaim, passages: Sequence[Passage], source: Source
) -> Finding:
    text = _tidy(extracted.text, CLAIM_CHARACTERS)
    evidence = []
    for cited in extracted.evidence[:_MOST_QUOTES]:
        if quote := _tidy(cited.quote, CLAIM_CHARACTERS):
            found = locate_among(quote, [p for p in passages if p.position == cited.passage])
            evidence.append(found if found.passage else locate_among(quote, passages))
    return Finding(
        kind=Claim.Kind(extracted.kind),
        text=text,
        evidence=evidence or [Evidence(text, None)],
        applies_when=" ".join(_tidy(extracted.applies_when, 200).split()),
        files=[path for path in map(_as_path, extracted.files[:_MOST_FILES]) if path],
        standing=extracted.standing,
        # In a document, "I" is not necessarily whoever imported it.
        personal=extracted.personal and source.kind == Source.Kind.SESSION,
        subject=_tidy(extracted.subject, 200),
        predicate=_tidy(extracted.predicate, 60),
        value=_tidy(extracted.value, 500),
    )


def _tidy(text: str | None, limit: int) -> str:
    return scrub_written(clean_text(text or "")).strip()[:limit]


def _as_path(path: str) -> str:
    """Return the path if it leads from the repository's root, and otherwise nothing."""
    try:
        return _PATH.validate_python(clean_text(path))
    except ValidationError:
        return ""


def _is_known(finding: Finding) -> bool:
    """Whether a rule or the session's agent has made a claim of the same words or the same fix."""
    cited = Citation.objects.filter(
        passage__in=finding.passages,
        claim__origin__in=[Claim.Proposer.RULE, Claim.Proposer.AGENT],
    )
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
