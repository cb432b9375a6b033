"""Keeping the search index in step. Keywords are written at once, and vectors by a job."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from django.db import connection, transaction

from brains.prepared import Prepared, one
from memory.embeddings.vectors import embed_committed_entries
from memory.language.definitions import definition_terms
from memory.language.terms import terms_of
from memory.models import RECALLED, Claim, Entry, Origin, Passage, Shelf, Source
from memory.recall.curated import recallable_text
from memory.recall.ties import ties_of

_COPY_POSTINGS = "COPY memory_posting (entry_id, shelf_id, term, frequency, length) FROM STDIN"


def index_passages(passages: Sequence[Passage]) -> None:
    _add(_passage_entries([(passage, "") for passage in passages if _is_recalled(passage)]))


def unindex_source(source: Source) -> None:
    Entry.objects.filter(source=source).delete()


def reindex_passages(passage_ids: Iterable[int], *, text_changed: bool = False) -> None:
    """Bring passages' entries in line with the claims that cite them."""
    passages = (
        Passage.objects.filter(pk__in=passage_ids, source__replaced_at=None)
        .select_related("source", "entry")
        .prefetch_related("citations__claim")
    )
    stale, fresh = [], []
    for passage in filter(_is_recalled, passages):
        text = recallable_text(passage)
        indexed = (passage.entry.excerpt or passage.text) if hasattr(passage, "entry") else ""
        if text_changed or text != indexed:
            stale.append(passage.pk)
            if text:
                fresh.append((passage, "" if text == passage.text else text))
    Entry.objects.filter(passage__in=stale).delete()
    _add(_passage_entries(fresh))


def index_claim(claim: Claim) -> None:
    entries = Entry.objects.filter(claim=claim)
    # A superseded claim stays, for as_of. One that was only ever held was never true.
    was_recalled = claim.status == Claim.Status.SUPERSEDED and (
        claim.revisions.filter(status__in=RECALLED).exists()
    )
    if claim.status not in RECALLED and not was_recalled:
        entries.delete()
    else:
        shelf = _shelf_for(
            claim,
            private_to_id=None if claim.trusted_at else claim.author_id,
            superseded=claim.valid_until is not None,
        )
        standing = {
            "trusted": claim.trusted_at is not None,
            "ties": ties_of(claim),
            "folder": claim.folder,
            "since": claim.valid_from,
            "until": claim.valid_until,
        }
        text = "\n".join(filter(None, [claim.applies_when, claim.text]))
        if not entries.filter(shelf=shelf, excerpt=text).update(**standing):
            entries.delete()
            author = claim.author.username
            _add([Entry(shelf=shelf, claim=claim, excerpt=text, author=author, **standing)])
    reindex_passages(claim.citations.values_list("passage", flat=True))


def retie(claims: Iterable[Claim]) -> None:
    """Note that these claims' evidence has changed."""
    for claim in claims:
        Entry.objects.filter(claim=claim).update(ties=ties_of(claim))


def _is_recalled(passage: Passage) -> bool:
    return passage.origin != Origin.OUTSIDE and passage.kind != Passage.Kind.READ


def _passage_entries(excerpts: Sequence[tuple[Passage, str]]) -> list[Entry]:
    shelves = {source: _shelf_of_source(source) for source in {p.source for p, _ in excerpts}}
    return [
        Entry(
            shelf=shelves[passage.source],
            passage=passage,
            source=passage.source,
            position=passage.position,
            excerpt=excerpt,
            folder=passage.source.folder,
            author=passage.speaker,
            trusted=Origin(passage.origin).is_trusted,
            since=passage.at or passage.source.created_at,
        )
        for passage, excerpt in excerpts
    ]


def _shelf_of_source(source: Source) -> Shelf:
    if source.kind == Source.Kind.SESSION:
        return _shelf_for(source, private_to_id=source.author_id, in_session=True)
    return _shelf_for(source, private_to_id=None)


def _shelf_for(
    owner: Claim | Source,
    *,
    private_to_id: int | None,
    in_session: bool = False,
    superseded: bool = False,
) -> Shelf:
    label = {
        "brain_id": owner.brain_id,
        "repository_id": owner.repository_id,
        "environment": owner.environment,
        "private_to_id": private_to_id,
        "in_session": in_session,
        "shared_by": owner.shared_by if isinstance(owner, Source) else "",
        "superseded": superseded,
        "holds_claims": isinstance(owner, Claim),
    }
    query = _shelves_labelled(owner.repository_id is not None, private_to_id is not None)
    return query.first(**label) or Shelf.objects.create(**label)


@cache
def _shelves_labelled(has_repository: bool, is_private: bool) -> Prepared[Shelf]:
    shelves = Shelf.objects.filter(
        brain=one("brain_id"),
        repository=one("repository_id") if has_repository else None,
        environment=one("environment", "text"),
        private_to=one("private_to_id") if is_private else None,
        in_session=one("in_session", "boolean"),
        shared_by=one("shared_by", "text"),
        superseded=one("superseded", "boolean"),
        holds_claims=one("holds_claims", "boolean"),
    )
    return Prepared(shelves.order_by("pk")[:1])


def _terms_of_entry(entry: Entry) -> list[str]:
    text = entry.searchable_text
    is_code = entry.passage and entry.passage.kind in (Passage.Kind.CODE, Passage.Kind.OUTLINE)
    return terms_of(text) + (definition_terms(text) if is_code else [])


def _add(entries: Sequence[Entry]) -> None:
    if not entries:
        return
    counts = [Counter(_terms_of_entry(entry)) for entry in entries]
    for entry, terms in zip(entries, counts, strict=True):
        entry.length = terms.total()
    Entry.objects.bulk_create(entries, batch_size=1000)
    with connection.cursor() as cursor, cursor.copy(_COPY_POSTINGS) as rows:
        for entry, terms in zip(entries, counts, strict=True):
            for term, frequency in terms.items():
                rows.write_row((entry.pk, entry.shelf_id, term, min(frequency, 1000), entry.length))
    transaction.on_commit(embed_committed_entries, robust=True)
