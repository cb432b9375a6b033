"""Compare a stored claim with those near it in meaning, subject or files."""

import operator
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q

from brains import audit
from memory.access import recall_threshold
from memory.claims import duplicates
from memory.claims.evidence import evidence_of
from memory.claims.recording import merge_claim, replace_claim, was_said_after
from memory.claims.revising import lock_claims, request_page_comparison
from memory.embeddings import embedding
from memory.language.reversals import Relation, relate
from memory.models import RECALLED, Basis, Claim, Origin, Source, Trait
from memory.search.corpus import claims_around
from memory.search.query import parse_query
from memory.search.query_vectors import embed_meanwhile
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
    query = parse_query(claim.text)
    search = Search(
        query=query,
        vectors=embed_meanwhile(query),
        limit=_NEIGHBOURS,
        threshold=recall_threshold(claim.brain),
        open_files=claim.files,
    )
    ranking = rank(claims_around(claim).narrowed(~Q(claim=claim.pk)), search)
    near = {each.claim_id: each.cosine for each in ranking.candidates[:_NEIGHBOURS]}
    claims = Claim.objects.exclude(kind=Claim.Kind.HANDOVER).select_related("author").in_bulk(near)
    # The job that adds vectors may not have come to the latest claims.
    unmeasured = [pk for pk in claims if near[pk] is None]
    if unmeasured and ranking.has_vectors:
        measured = _similarities(claim, [claims[pk] for pk in unmeasured])
        near |= zip(unmeasured, measured, strict=True)
    return [Neighbour(claims[pk], similarity) for pk, similarity in near.items() if pk in claims]


@transaction.atomic
def compare(claim: Claim, neighbours: list[Neighbour]) -> None:
    """Merge the claim with a duplicate, or replace or dispute what it reverses. It acts once."""
    lock_claims(claim.brain_id)
    waiting = Claim.objects.filter(pk=claim.pk, awaits_comparison=True)
    if not waiting.update(awaits_comparison=False):
        return
    comparable = duplicates.in_same_scope(claim).filter(status__in=RECALLED)
    for neighbour, similarity in neighbours:
        # Both are read afresh, because the last comparison may have ended either.
        claim.refresh_from_db()
        other = comparable.filter(pk=neighbour.pk).first()
        if claim.status in RECALLED and other and _are_comparable(claim, other):
            earlier, later = sorted((other, claim), key=lambda each: each.valid_from)
            _resolve(earlier, later, similarity)
    request_page_comparison(claim)


def _are_comparable(one: Claim, other: Claim) -> bool:
    """Return False for two typed values, which have a timeline, and for what a reviewer kept."""
    are_typed = one.predicate and other.predicate
    were_accepted = one.revisions.filter(action="accepted", created_at__gt=other.created_at)
    return not (are_typed or duplicates.in_different_folders(one, other) or were_accepted.exists())


def _resolve(earlier: Claim, later: Claim, similarity: float | None) -> None:
    evidence = evidence_of(later)
    own_words = [item.quote for item in evidence if item.origin is Origin.USER]
    relation = relate(earlier.text, later.text, similarity, said=own_words)
    has_event = earlier.has_trait(Trait.EVENT) or later.has_trait(Trait.EVENT)
    if relation is Relation.RESTATES:
        _merge(earlier, later)
    elif relation is Relation.NONE or has_event:
        return
    elif relation is Relation.REVERSES and _author_took_it_back(earlier, later):
        later.standing |= earlier.standing and later.basis == Basis.PERSON
        later.save(update_fields=["standing"])
        replace_claim(earlier, later, update=later, reason="Its user later said otherwise.")
        audit.record_by_server(later.brain_id, "memory.supersede", earlier, successor=later.pk)
    elif later.conflicts.count() < duplicates.MOST_CONFLICTS:
        earlier.conflicts.filter(other=later).delete()
        later.conflicts.get_or_create(other=earlier)


def _author_took_it_back(earlier: Claim, later: Claim) -> bool:
    """Return whether the later claim is in the words of the earlier one's own user."""
    # A document's statement is nobody's word, whoever brought the document.
    origins = (each.learned_from for each in (earlier, later))
    if any(source and source.kind != Source.Kind.SESSION for source in origins):
        return False
    if (earlier.author_id, earlier.repository_id) != (later.author_id, later.repository_id):
        return False
    if later.origin == Claim.Proposer.PERSON or later.brain.is_personal or not earlier.trusted_at:
        return True
    has_quote = any(was_said_after(item, earlier) for item in evidence_of(later))
    return has_quote and later.status == Claim.Status.ACTIVE and not earlier.pinned


def _merge(earlier: Claim, later: Claim) -> None:
    """Merge two duplicates into the earlier, or else the later, if that one loses nothing."""
    for kept, copy in ((earlier, later), (later, earlier)):
        covers = (
            kept.repository_id in (None, copy.repository_id)
            and set(copy.files) <= set(kept.files)
            and all(map(operator.ge, _privileges(kept), _privileges(copy)))
        )
        # A document's claim must go when the document changes, and only then.
        is_documents = any(c.learned_from and c.learned_from.tree_id for c in (kept, copy))
        if covers and (kept.text == copy.text or not is_documents) and not copy.conflicts.exists():
            merge_claim(copy, kept)
            audit.record_by_server(kept.brain_id, "memory.merge", copy, successor=kept.pk)
            return


def _privileges(claim: Claim) -> tuple[bool, ...]:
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
