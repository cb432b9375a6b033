"""What a rule or a model found in a source, and how that becomes a claim."""

from collections.abc import Sequence
from dataclasses import dataclass

from brains import audit
from brains.access import personal_brain_of
from brains.core.sql import instance_from
from brains.services.repositories import register_repository
from memory.claims.anchors import place_claim
from memory.claims.evidence import Evidence
from memory.claims.predicates import find_predicate, normalise_subject
from memory.claims.recording import record_claim
from memory.language.terms import is_about_this_repository
from memory.models import Claim, Passage, Source
from memory.search.sql import fetch

_SNIPPET_CHARACTERS = 200


@dataclass(frozen=True)
class Finding:
    """A proposed claim with its quotes. It is verified like any other."""

    kind: Claim.Kind
    text: str
    evidence: Sequence[Evidence]
    applies_when: str = ""
    files: Sequence[str] = ()
    standing: bool = False
    personal: bool = False
    subject: str = ""
    predicate: str = ""
    value: str = ""

    @property
    def passages(self) -> list[Passage]:
        return [item.passage for item in self.evidence if item.passage]


def record_finding(source: Source, finding: Finding, proposer: Claim.Proposer) -> Claim | None:
    """Record a finding as a claim in its source's scope, or in its user's personal Brain."""
    session = source.session if source.kind == Source.Kind.SESSION else None
    draft = Claim(
        brain=source.brain,
        kind=finding.kind,
        text=finding.text,
        applies_when=finding.applies_when,
        files=list(finding.files),
        standing=finding.standing,
        origin=proposer,
        author=source.author,
        learned_from=source,
        device_id=source.device_id,
        task_id=session.task_id if session else None,
        repository=source.repository,
        environment=source.environment,
        folder=source.folder,
        valid_from=max((p.at for p in finding.passages if p.at), default=source.created_at),
    )
    if finding.personal:
        # It must reach nobody else, so without a way into the personal Brain it is dropped.
        if not (session and session.reaches_personal_brain):
            return None
        draft.brain, draft.repository = personal_brain_of(source.author), None
        draft.environment = ""
        if source.repository and any(is_about_this_repository(e.quote) for e in finding.evidence):
            draft.repository = register_repository(draft.brain, source.repository.key)
    elif session:
        place_claim(draft, finding.evidence, session.task, is_now=False)
    if finding.value and (predicate := find_predicate(draft.brain, finding.predicate)):
        draft.subject = normalise_subject(finding.subject, predicate, source.author.username)
        draft.predicate, draft.value = predicate.name, finding.value
    claim, is_new = record_claim(draft, finding.evidence)
    audit.record_by_server(claim.brain_id, "memory.learn", claim, source=source.pk, new=is_new)
    return claim


def fetch_passages(statement: str, source: Source, **parameters: int) -> list[Passage]:
    """Run a prepared query for passages of the source, whose key is its `source` parameter."""
    rows = fetch(statement, {"source": source.pk, **parameters})
    passages = [instance_from(Passage, row) for row in rows]
    for passage in passages:
        passage.source = source
    return passages


def as_code(text: str, limit: int = _SNIPPET_CHARACTERS) -> str:
    """Return the text as a one-line Markdown code span, cut between words."""
    text = " ".join(text.split())
    if len(text) > limit:
        text = (text[:limit].rpartition(" ")[0] or text[:limit]) + " …"
    return f"`` {text} ``" if "`" in text else f"`{text}`"
