"""Keeping the search index in step. Keywords are written at once, and vectors by a job."""

from collections import Counter
from collections.abc import Iterable, Sequence

from django.db import connection, transaction

from memory.language.terms import terms_of
from memory.models import RECALLED, Claim, Entry, Origin, Passage, Posting, Source
from memory.recall.curated import recallable_text
from memory.recall.vectors import request_embedding


def index_passages(passages: Sequence[Passage]) -> None:
    _add([_passage_entry(passage) for passage in passages if _is_recalled(passage)])


def unindex_source(source: Source) -> None:
    Entry.objects.filter(passage__source=source).delete()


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
                fresh.append(_passage_entry(passage, "" if text == passage.text else text))
    Entry.objects.filter(passage__in=stale).delete()
    _add(fresh)


def index_claim(claim: Claim) -> None:
    entries = Entry.objects.filter(claim=claim)
    # A superseded claim stays, for as_of. One that was only ever held was never true.
    was_recalled = claim.status == Claim.Status.SUPERSEDED and (
        claim.revisions.filter(status__in=RECALLED).exists()
    )
    standing = {
        "private_to_id": None if claim.trusted_at else claim.author_id,
        "since": claim.valid_from,
        "until": claim.valid_until,
    }
    if claim.status not in RECALLED and not was_recalled:
        entries.delete()
    elif not entries.filter(excerpt=claim.text).update(**standing):
        entries.delete()
        scope = {"repository_id": claim.repository_id, "environment": claim.environment}
        _add([Entry(brain_id=claim.brain_id, claim=claim, excerpt=claim.text, **scope, **standing)])
    reindex_passages(claim.citations.values_list("passage", flat=True))


def _is_recalled(passage: Passage) -> bool:
    return passage.origin != Origin.OUTSIDE and passage.kind != Passage.Kind.READ


def _passage_entry(passage: Passage, excerpt: str = "") -> Entry:
    source = passage.source
    is_session = source.kind == Source.Kind.SESSION
    return Entry(
        brain_id=source.brain_id,
        passage=passage,
        excerpt=excerpt,
        repository_id=source.repository_id,
        environment=source.environment,
        private_to_id=source.author_id if is_session else None,
        in_session=is_session,
        since=passage.at or source.created_at,
    )


def _add(entries: Sequence[Entry]) -> None:
    if not entries:
        return
    counts = [Counter(terms_of(entry.searchable_text)) for entry in entries]
    for entry, terms in zip(entries, counts, strict=True):
        entry.length = terms.total()
    Entry.objects.bulk_create(entries, batch_size=1000)
    statement = f"COPY {Posting._meta.db_table} (entry_id, brain_id, term, frequency) FROM STDIN"
    with connection.cursor() as cursor, cursor.copy(statement) as rows:
        for entry, terms in zip(entries, counts, strict=True):
            for term, frequency in terms.items():
                rows.write_row((entry.pk, entry.brain_id, term, min(frequency, 1000)))
    transaction.on_commit(request_embedding, robust=True)
