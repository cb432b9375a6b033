"""Write the search index. Postings and link keys are written at once, and vectors by a job.

Link keys name a claim's files and subject, and are the edges of the graph channel.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection, transaction

from brains.core.database import Lock, advisory_lock
from brains.core.rows import find_row, insert_rows
from memory.language.specifics import paths_in
from memory.language.terms import definition_terms, fold, terms_of
from memory.models import RECALLED, Claim, Entry, IndexPartition, Origin, Passage, Source
from memory.search.curated import recallable_text
from memory.search.sql import fetch, prefer_indexes
from memory.search.vectors import embed_committed_entries

_COPY_POSTINGS = "COPY memory_posting (entry_id, partition_id, term, frequency, length) FROM STDIN"

# The prefixes of link keys.
FILE = "file:"
SUBJECT = "subject:"
_TAIL = "tail:"
_MOST_FILES = 50
_MOST_FOLDERS = 12
# Many folders have a file of this name, so on its own it means the one at the root.
_EVERYWHERE = re.compile(
    r"(?i)(?:(?:readme|index|main|mod|__init__)\.\w+|makefile|dockerfile|package\.json)$"
)
_FOLDER = re.compile(r"(?<![\w./:@-])(?:[\w.-]{1,60}/){1,12}(?![\w.-]*\w)")
_WITHIN_FOLDER = re.compile(r"(?:/\*{0,2})+$")

# The others are indexed whole and cited only by recalled claims, which cut nothing from them.
_PERHAPS_STALE = """
    SELECT id FROM unnest(%s::bigint[]) AS passage (id)
    WHERE (SELECT excerpt FROM memory_entry WHERE passage_id = passage.id) IS DISTINCT FROM ''
        OR EXISTS (
            SELECT FROM memory_citation
            WHERE passage_id = passage.id
                AND (SELECT status FROM memory_claim WHERE id = claim_id) <> ALL(%s::text[])
        )
"""
_CITED = "SELECT kind, ref, quote FROM memory_citation WHERE claim_id = %s ORDER BY id"
_ANCHORED = "SELECT path FROM memory_anchor WHERE claim_id = %s AND NOT is_dismissed ORDER BY id"
_MERGE = """
    WITH changes AS (
        DELETE FROM memory_termcount WHERE NOT merged
        RETURNING partition_id, term, entries, occurrences
    ), totals AS (
        DELETE FROM memory_termcount WHERE merged AND (term, partition_id) IN (
            SELECT term, partition_id FROM changes
        )
        RETURNING partition_id, term, entries, occurrences
    )
    INSERT INTO memory_termcount (partition_id, term, entries, occurrences, merged)
    SELECT partition_id, term, sum(entries), sum(occurrences), true
    FROM (TABLE changes UNION ALL TABLE totals) AS counted
    GROUP BY partition_id, term
    HAVING sum(entries) <> 0
"""
_UNMARKED_PAGES = """
    SELECT relpages, relpages - relallvisible FROM pg_class WHERE oid = 'memory_posting'::regclass
"""
_FEW_PAGES, _UNMARKED_SHARE = 1000, 0.25


def index_passages(passages: Sequence[Passage]) -> None:
    _add(_passage_entries([(passage, "") for passage in passages if _is_recalled(passage)]))


def unindex_source(source: Source) -> None:
    Entry.objects.filter(source=source).delete()


def reindex_passages(passage_ids: Iterable[int], *, text_changed: bool = False) -> None:
    """Bring passages' entries in line with the claims that cite them."""
    if not text_changed:
        passage_ids = [pk for (pk,) in fetch(_PERHAPS_STALE, [list(passage_ids), list(RECALLED)])]
        if not passage_ids:
            return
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


@prefer_indexes()
def index_claim(claim: Claim) -> None:
    """Add, update or delete the claim's entry, and reindex the passages that it cites."""
    entries = Entry.objects.filter(claim=claim)
    # A superseded claim stays, for as_of. One that was only ever held was never true.
    was_recalled = claim.status == Claim.Status.SUPERSEDED and (
        claim.revisions.filter(status__in=RECALLED).exists()
    )
    if claim.status not in RECALLED and not was_recalled:
        entries.delete()
    else:
        partition = _partition_for(claim)
        fields = {
            "trusted": claim.trusted_at is not None,
            "link_keys": link_keys_of(claim),
            "folder": claim.folder,
            "since": claim.valid_from,
            "until": claim.valid_until,
        }
        text = "\n".join(filter(None, [claim.applies_when, claim.text]))
        if not entries.filter(partition=partition, excerpt=text).update(**fields):
            entries.delete()
            author = claim.author.username
            _add([Entry(partition=partition, claim=claim, excerpt=text, author=author, **fields)])
    reindex_passages(claim.citations.values_list("passage", flat=True))


@prefer_indexes()
def update_link_keys(claims: Iterable[Claim]) -> None:
    """Recompute the link keys of claims whose evidence has changed."""
    for claim in claims:
        Entry.objects.filter(claim=claim).update(link_keys=link_keys_of(claim))


@transaction.atomic
@prefer_indexes()
def merge_term_counts() -> None:
    """Sum up the rows in which a trigger counts the postings. See `TermCount`."""
    advisory_lock(Lock.TERM_COUNTS)
    with connection.cursor() as cursor:
        cursor.execute(_MERGE)


def vacuum_postings() -> None:
    """Vacuum the postings if keyword search has to check many of them in the table.

    It is quickest from its index alone, which needs pages that a vacuum has marked as visible to
    all. Autovacuum marks none behind a long transaction, such as a backup's, and does not return.
    """
    with connection.cursor() as cursor:
        cursor.execute(_UNMARKED_PAGES)
        pages, unmarked = cursor.fetchone()
        if unmarked > max(_FEW_PAGES, _UNMARKED_SHARE * pages):
            cursor.execute("VACUUM (SKIP_LOCKED, INDEX_CLEANUP OFF, TRUNCATE OFF) memory_posting")


def _is_recalled(passage: Passage) -> bool:
    return passage.origin != Origin.OUTSIDE and passage.kind != Passage.Kind.READ


def _passage_entries(excerpts: Sequence[tuple[Passage, str]]) -> list[Entry]:
    partitions = {source: _partition_for(source) for source in {p.source for p, _ in excerpts}}
    return [
        Entry(
            partition=partitions[passage.source],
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


def _partition_for(owner: Claim | Source) -> IndexPartition:
    """Find or create the partition for this audience and scope."""
    is_claim = isinstance(owner, Claim)
    is_session = not is_claim and owner.kind == Source.Kind.SESSION
    is_private = is_session or (isinstance(owner, Claim) and not owner.trusted_at)
    fields: dict[str, Any] = {
        "brain_id": owner.brain_id,
        "repository_id": owner.repository_id,
        "environment": owner.environment,
        "private_to_id": owner.author_id if is_private else None,
        "in_session": is_session,
        "shared_by": owner.shared_by if isinstance(owner, Source) else "",
        "superseded": isinstance(owner, Claim) and owner.valid_until is not None,
        "holds_claims": is_claim,
    }
    return find_row(IndexPartition, **fields) or IndexPartition.objects.create(**fields)


def _terms_of_entry(entry: Entry) -> list[str]:
    text = entry.searchable_text
    is_code = entry.passage and entry.passage.kind in (Passage.Kind.CODE, Passage.Kind.OUTLINE)
    return terms_of(text) + (definition_terms(text) if is_code else [])


@prefer_indexes()
def _add(entries: Sequence[Entry]) -> None:
    """Save the entries with their postings, and ask for their vectors after the commit."""
    if not entries:
        return
    counts = [Counter(_terms_of_entry(entry)) for entry in entries]
    for entry, terms in zip(entries, counts, strict=True):
        entry.length = terms.total()
    insert_rows(Entry, entries)
    with connection.cursor() as cursor, cursor.copy(_COPY_POSTINGS) as rows:
        for entry, terms in zip(entries, counts, strict=True):
            for term, frequency in terms.items():
                capped = min(frequency, 1000)
                rows.write_row((entry.pk, entry.partition_id, term, capped, entry.length))
    transaction.on_commit(embed_committed_entries, robust=True)


def link_keys_of(claim: Claim) -> list[str]:
    """Return keys for its subject and the files that it lists, names, cites or is anchored to."""
    mentions = [claim.text]
    for kind, ref, quote in fetch(_CITED, [claim.pk]):
        mentions.append(quote.partition("\n")[0] if kind == Passage.Kind.EDIT else ref)
    anchored = [path for (path,) in fetch(_ANCHORED, [claim.pk])]
    paths = [*claim.files, *anchored, *paths_in("\n".join(mentions))][:_MOST_FILES]
    paths += [*folders_in(claim.text), *filter(None, [claim.folder])]
    link_keys = {FILE + _WITHIN_FOLDER.sub("", path) for path in paths}
    link_keys |= {_TAIL + tail for path in paths for tail in _tails(path) if tail}
    return sorted(link_keys | {subject_key(claim.subject)} if claim.subject else link_keys)


def folders_in(text: str) -> list[str]:
    """Return the folders that a text names with a closing slash."""
    return _FOLDER.findall(text)[:_MOST_FOLDERS]


def file_keys(paths: Iterable[str]) -> list[str]:
    """Return the keys that match these files.

    Two paths name one file when either ends with the other, so `v1/a.py` is not `v2/a.py`.
    """
    keys = set()
    for path in paths:
        keys |= {
            FILE + tail for tail in _tails(path) if tail == path or not _EVERYWHERE.match(tail)
        }
        keys |= set() if _EVERYWHERE.match(path) else {_TAIL + path}
    return sorted(keys)


def folder_keys(paths: Iterable[str]) -> list[str]:
    """Return the keys of the folders that hold these files, at any depth."""
    steps = (path.split("/")[:_MOST_FOLDERS] for path in paths)
    return sorted({FILE + "/".join(own[:end]) for own in steps for end in range(1, len(own))})


def subject_key(subject: str) -> str:
    return SUBJECT + fold(subject.replace("_", " ").replace("-", " "))


def _tails(path: str) -> list[str]:
    steps = path.split("/")[-_MOST_FOLDERS:]
    return ["/".join(steps[start:]) for start in range(len(steps))]
