"""Comparing a new claim with those near it in meaning, subject or files."""

from typing import NamedTuple

from django.db import transaction
from django.db.models import Q

from brains import audit
from memory.access import recall_threshold
from memory.claims import duplicates
from memory.claims.evidence import evidence_of
from memory.claims.recording import hand_over, is_later_word, merge_claim
from memory.claims.revising import lock_claims
from memory.embeddings import embedding
from memory.language.reversals import Relation, relate
from memory.models import RECALLED, Basis, Claim, Conflict, Origin, Source
from memory.search.corpus import claims_around
from memory.search.ranking import Search, rank

_NEIGHBOURS = 8
_MODEL_SECONDS = 10


class Neighbour(NamedTuple):
    claim: Claim
    similarity: float | None  # None without an embedding model.


def compare_waiting_claims(brain_id: int) -> None:
    embedding.current(wait=_MODEL_SECONDS)
    waiting = Claim.objects.filter(brain=brain_id, awaits_comparison=True).order_by("valid_from")
    while claim := waiting.first():
        compare(claim, find_neighbours(claim))


def find_neighbours(claim: Claim) -> list[Neighbour]:
    """Return the nearest claims that its author may read, best first. Call it outside a lock."""
    search = Search(
        query=claim.text,
        limit=_NEIGHBOURS,
        threshold=recall_threshold(claim.brain),
        open_files=claim.files,
    )
    ranking = rank(claims_around(claim).narrowed(~Q(claim=claim.pk)), search)
    near = {each.claim_id: each.cosine for each in ranking.candidates[:_NEIGHBOURS]}
    claims = Claim.objects.exclude(kind=Claim.Kind.HANDOVER).select_related("author").in_bulk(near)
    # The job that adds vectors may not have come to the latest claims.
    unmeasured = [pk for pk in claims if near[pk] is None]
    if unmeasured and ranking.meaning:
        near |= zip(
            unmeasured, _similarities(claim, [claims[pk] for pk in unmeasured]), strict=True
        )
    return [Neighbour(claims[pk], similarity) for pk, similarity in near.items() if pk in claims]


@transaction.atomic
def compare(claim: Claim, neighbours: list[Neighbour]) -> None:
    """Merge it with a restatement, or else replace or dispute what it reverses. It acts once."""
    lock_claims(claim.brain_id)
    if not Claim.objects.filter(pk=claim.pk, awaits_comparison=True).update(
        awaits_comparison=False
    ):
        return
    comparable = duplicates.in_same_place(claim).filter(status__in=RECALLED)
    for neighbour, similarity in neighbours:
        # Both are read afresh, because the last comparison may have ended either.
        claim.refresh_from_db()
        other = comparable.filter(pk=neighbour.pk).first()
        if claim.status in RECALLED and other and _are_comparable(claim, other):
            earlier, later = sorted((other, claim), key=lambda each: each.valid_from)
            _settle(earlier, later, similarity)


def _are_comparable(one: Claim, other: Claim) -> bool:
    """Typed values have their timeline, and what a reviewer let stand together stays so."""
    are_typed = one.predicate and other.predicate
    were_accepted = one.revisions.filter(action="accepted", created_at__gt=other.created_at)
    return not (are_typed or duplicates.are_apart(one, other) or were_accepted.exists())


def _settle(earlier: Claim, later: Claim, similarity: float | None) -> None:
    evidence = evidence_of(later)
    own_words = [item.quote for item in evidence if item.origin is Origin.USER]
    relation = relate(earlier.text, later.text, similarity, said=own_words)
    if relation is Relation.RESTATES:
        _merge(earlier, later)
    elif relation is Relation.NONE or {earlier.kind, later.kind} & {*duplicates.EVENT_KINDS}:
        return
    elif relation is Relation.REVERSES and _is_own_later_word(earlier, later):
        later.standing |= earlier.standing and later.basis == Basis.PERSON
        later.save(update_fields=["standing"])
        hand_over(earlier, later, update=later, reason="Its user later said otherwise.")
        audit.record_by_server(later.brain_id, "memory.supersede", earlier, successor=later.pk)
    elif later.conflicts.count() < duplicates.MOST_CONFLICTS:
        Conflict.objects.filter(claim=earlier, other=later).delete()
        Conflict.objects.get_or_create(claim=later, other=earlier)


def _is_own_later_word(earlier: Claim, later: Claim) -> bool:
    """A document's statement is nobody's word, whoever brought the document."""
    origins = (each.learned_from for each in (earlier, later))
    if any(source and source.kind != Source.Kind.SESSION for source in origins):
        return False
    if (earlier.author_id, earlier.repository_id) != (later.author_id, later.repository_id):
        return False
    if later.origin == Claim.Proposer.PERSON or later.brain.is_personal or not earlier.trusted_at:
        return True
    has_quote = any(is_later_word(item, earlier) for item in evidence_of(later))
    return has_quote and later.status == Claim.Status.ACTIVE and not earlier.pinned


def _merge(earlier: Claim, later: Claim) -> None:
    """Keep the one that reaches further, or else the earlier. It must lose nothing by that."""
    for kept, copy in ((earlier, later), (later, earlier)):
        covers = (
            kept.repository_id in (None, copy.repository_id)
            and set(copy.files) <= set(kept.files)
            and all(theirs <= ours for ours, theirs in zip(_reach(kept), _reach(copy), strict=True))
        )
        # A document's claim must go when the document changes, and only then.
        is_documents = any(c.learned_from and c.learned_from.tree_id for c in (kept, copy))
        if covers and (kept.text == copy.text or not is_documents) and not copy.conflicts.exists():
            merge_claim(copy, kept)
            audit.record_by_server(kept.brain_id, "memory.merge", copy, successor=kept.pk)
            return


def _reach(claim: Claim) -> tuple[bool, ...]:
    is_persons = claim.rests_on is Basis.PERSON
    is_trusted = claim.status == Claim.Status.ACTIVE and not claim.by_retired_rule
    return is_trusted, is_persons, claim.standing, claim.pinned, bool(claim.predicate)


def _similarities(claim: Claim, others: list[Claim]) -> list[float | None]:
    embedder = embedding.current()
    try:
        vectors = embedder.embed_queries([c.text for c in (claim, *others)]) if embedder else None
    except embedding.Unavailable:
        vectors = None
    return [None] * len(others) if vectors is None else (vectors[1:] @ vectors[0]).tolist()
