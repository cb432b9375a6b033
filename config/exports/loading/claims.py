from collections.abc import Sequence
from uuid import UUID

from brains.models import Brain
from config.exports import records
from config.exports.reading import Export, Place
from config.exports.references import References
from config.exports.storing import Rows, row_of
from memory.claims.revising import set_text
from memory.models import (
    Anchor,
    Citation,
    Claim,
    Conflict,
    Feedback,
    Passage,
    Predicate,
    Revision,
    Session,
)
from memory.upgrades import Quote, code_of, derive_fields

PassageIds = dict[tuple[UUID | None, int], int]


def load_predicates(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    for place, record in export.records(records.Predicate):
        rows.add(place, row_of(Predicate, record, brain=brain))
    rows.save()


def load_claims(export: Export, brain: Brain, known: References) -> None:
    """As they were. Verifying them again would undo what people decided."""
    # Anchors wait until their citations have ids.
    rows, anchors = Rows(), Rows()
    sessions = Session.objects.filter(source__brain=brain)
    tasks: dict[UUID | None, UUID] = dict(sessions.values_list("pk", "task"))
    nested = brain.sources.filter(path__contains="/").select_related("tree")
    folders = {source.pk: folder for source in nested.iterator() if (folder := source.folder)}
    for batch in export.batches(records.Claim):
        passages = _cited_passages(batch, known)
        for place, stored in batch:
            record = _upgraded(stored) if export.manifest.version == 1 else stored
            claim = rows.add(place, _claim(place, record, brain, known))
            claim.task_id = tasks.get(known.id(records.Source, record.session, place))
            if export.manifest.version < 3 and claim.learned_from_id:
                claim.folder = folders.get(claim.learned_from_id, "")
            for old in record.revisions:
                user = None if old.user is None else known.user(old.user, place)
                rows.add(place, row_of(Revision, old, claim=claim, user=user))
            # Several people may have been mapped to one user, whose latest verdict counts.
            verdicts = {known.user(given.user, place): given for given in record.feedback}
            for user, given in verdicts.items():
                rows.add(place, row_of(Feedback, given, claim=claim, user=user))
            for other in record.conflicts:
                rival = known.id(records.Claim, other, place)
                rows.add(place, Conflict(claim=claim, other_id=rival))
            citations = [
                rows.add(place, _citation(place, claim, citation, known, passages))
                for citation in record.citations
            ]
            for anchor in record.anchors:
                anchors.add(place, _anchor(place, claim, anchor, citations, known))
        rows.save()
        anchors.save()


def _upgraded(record: records.Claim) -> records.Claim:
    """Give a claim of version 1 what the database's migration gives one."""
    quotes = [Quote(c.kind, c.origin, c.quote) for c in record.citations if not c.is_repetition]
    revisions = [
        old.model_copy(update={"reason_code": code_of(old.reason)}) for old in record.revisions
    ]
    codes = {"reason_code": code_of(record.reason), "revisions": revisions}
    return record.model_copy(update=derive_fields(record, quotes) | codes)


def _claim(place: Place, record: records.Claim, brain: Brain, known: References) -> Claim:
    claim = row_of(
        Claim,
        record,
        id=known.id(records.Claim, record.id, place),
        brain=brain,
        revision=max(old.number for old in record.revisions),
        superseded_by_id=known.id(records.Claim, record.superseded_by, place),
        replaces_id=known.id(records.Claim, record.replaces, place),
        learned_from_id=known.id(records.Source, record.learned_from, place),
        **known.owner_and_scope(record, place),
    )
    set_text(claim, record.text)
    return claim


def _cited_passages(batch: Sequence[tuple[Place, records.Claim]], known: References) -> PassageIds:
    cited = [(place, c) for place, claim in batch for c in claim.citations]
    passages = Passage.objects.filter(
        source__in={known.id(records.Source, c.source, place) for place, c in cited},
        position__in={c.position for _, c in cited},
    )
    found = passages.order_by().values_list("source", "position", "pk")
    return {(source, position): pk for source, position, pk in found}


def _citation(
    place: Place,
    claim: Claim,
    citation: records.Citation,
    known: References,
    passages: PassageIds,
) -> Citation:
    source_id, position = known.id(records.Source, citation.source, place), citation.position
    if position is not None and (source_id, position) not in passages:
        raise place.error(
            f"It cites position {position} of {citation.source}, which is not in "
            f"{records.Passage.file}."
        )
    return row_of(
        Citation,
        citation,
        claim=claim,
        source_id=source_id,
        passage_id=None if position is None else passages[source_id, position],
        ref=known.ref(citation.ref),
    )


def _anchor(
    place: Place,
    claim: Claim,
    anchor: records.Anchor,
    citations: Sequence[Citation],
    known: References,
) -> Anchor:
    if anchor.citation is not None and anchor.citation >= len(citations):
        raise place.error(f"anchors: The claim has no citation {anchor.citation}.")
    return row_of(
        Anchor,
        anchor,
        claim=claim,
        citation=None if anchor.citation is None else citations[anchor.citation],
        path=known.ref(anchor.path),
    )
