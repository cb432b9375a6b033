"""Copies of a stopped server's data, and rows that are added to them without the server."""

import random
import shutil
import subprocess
from collections import Counter
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

import numpy as np
import psycopg

from config.launcher.postgres import embedded_cluster, embedded_database
from memory.language.terms import terms_of
from tests.benchmarks.speed import PASSAGES_PER_SOURCE
from tests.support.postgres import url_of

PASSAGES_PER_CLAIM = 20
_INDEX_TABLES = ["memory_entry", "memory_posting", "memory_embedding"]
_PASSAGES_AT_ONCE = 50_000


def copy_home(original, copy):
    """Copy a stopped server's data folder, with a database of its own."""
    cluster = embedded_cluster(original)
    assert not cluster.postmaster(), f"Stop the server of {original} first."
    copy.mkdir(mode=0o700)
    shutil.copy(original / "secret_key", copy)
    shutil.copytree(original / "models", copy / "models", symlinks=True)
    folder = embedded_cluster(copy).folder
    folder.mkdir(mode=0o711)
    # As root, the files are another user's, and have to stay so.
    subprocess.run(["cp", "-a", cluster.data, folder], check=True)


@contextmanager
def database_of(home):
    with (
        embedded_database(home),
        psycopg.connect(url_of(embedded_cluster(home)), autocommit=True) as db,
    ):
        yield db


def add_passages(db, count):
    """Add conversations, each of whose turns is half of one stored passage and half of another."""
    db.execute("SET session_replication_role = replica")  # No triggers, and no foreign keys.
    db.execute("SET maintenance_work_mem = '3GB'; SET work_mem = '256MB'")
    indexes = db.execute(
        "SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index "
        "WHERE indrelid = ANY(%s::regclass[]) AND NOT indisunique",
        [_INDEX_TABLES],
    ).fetchall()
    for name, _ in indexes:
        db.execute(f"DROP INDEX {name}")
    _load(db, count)
    _count_terms(db)
    for _, definition in indexes:
        db.execute(definition)
    db.execute("VACUUM ANALYZE")


class _Half(NamedTuple):
    text: str
    terms: list[str]


class _Mixture(NamedTuple):
    text: str
    terms: Counter
    parents: tuple[int, int]


def _halves(text):
    words = text.split()
    parts = (words[: len(words) // 2], words[len(words) // 2 :])
    # No term spans a space, so a text's terms are those of its halves.
    return [_Half(half, terms_of(half)) for half in map(" ".join, parts)]


def _mixtures(texts):
    """Yield distinct new texts without end, always the same ones."""
    halves, seen, choices = list(map(_halves, texts)), set(texts), random.Random(0)
    while True:
        first, second = choices.sample(range(len(texts)), 2)
        start, end = halves[first][0], halves[second][1]
        if (text := f"{start.text} {end.text}".strip()) not in seen:
            seen.add(text)
            yield _Mixture(text, Counter(start.terms + end.terms), (first, second))


def _load(db, count):
    stored = db.execute(
        "SELECT text, halfvec_send(vector) FROM memory_embedding "
        "JOIN memory_entry entry ON entry.id = entry_id "
        "JOIN memory_passage passage ON passage.id = passage_id ORDER BY passage.id",
        binary=True,
    ).fetchall()
    # A vector's binary form is four bytes that give its size, and then its numbers.
    header = stored[0][1][:4]
    vectors = np.array([np.frombuffer(vector, ">f2", offset=4) for _, vector in stored], "f4")
    mixtures = islice(_mixtures([text for text, _ in stored]), count)
    [(first_id, partition, model)] = db.execute(
        "SELECT greatest((SELECT max(id) FROM memory_passage), (SELECT max(id) FROM memory_entry)) "
        "+ 1, partition_id, model FROM memory_embedding LIMIT 1"
    )
    db.execute("CREATE TEMP TABLE made (id bigint, text text, length int)")
    next_id = first_id
    while some := list(islice(mixtures, _PASSAGES_AT_ONCE)):
        numbered, next_id = list(enumerate(some, next_id)), next_id + len(some)
        with db.cursor().copy("COPY made FROM STDIN") as rows:
            for number, each in numbered:
                rows.write_row((number, each.text, each.terms.total()))
        postings = "memory_posting (entry_id, partition_id, term, frequency, length)"
        with db.cursor().copy(f"COPY {postings} FROM STDIN") as rows:
            for number, each in numbered:
                length = each.terms.total()
                for term, frequency in each.terms.items():
                    rows.write_row((number, partition, term, frequency, length))
        sums = vectors[[each.parents for each in some]].sum(axis=1)
        units = (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(">f2")
        embeddings = "memory_embedding (entry_id, partition_id, model, dimensions, vector)"
        with db.cursor().copy(f"COPY {embeddings} FROM STDIN BINARY") as rows:
            rows.set_types(["int8", "int8", "text", "int2", "bytea"])
            for (number, _), unit in zip(numbered, units, strict=True):
                rows.write_row((number, partition, model, len(unit), header + unit.tobytes()))
    _add_records(db, first_id)


def _add_records(db, first_id):
    """Store the texts in `made` as sources, passages and entries."""
    place = {
        "id": "made.id",
        "source_id": f"md5(((made.id - {first_id}) / {PASSAGES_PER_SOURCE})::text)::uuid",
        "position": f"(made.id - {first_id}) % {PASSAGES_PER_SOURCE}",
    }
    _clone(
        db,
        "memory_source",
        f"made WHERE {place['position']} = 0",
        id=place["source_id"],
        title="'Part ' || made.id",
        digest="encode(sha256(made.id::text::bytea), 'hex')",
        created_at="clock_timestamp()",
    )
    _clone(db, "memory_passage", "made", **place, text="made.text")
    _clone(db, "memory_entry", "made", **place, passage_id="made.id", length="made.length")
    for table in ("memory_passage", "memory_entry"):
        db.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM made")


def _count_terms(db):
    db.execute("TRUNCATE memory_termcount")
    db.execute("""
        INSERT INTO memory_termcount (partition_id, term, entries, occurrences, merged)
        SELECT partition_id, term, count(*), sum(frequency), true
        FROM memory_posting GROUP BY partition_id, term
        UNION ALL
        SELECT partition_id, '', count(*), sum(length), true
        FROM memory_entry WHERE length > 0 GROUP BY partition_id
    """)


def add_history(db):
    """Add a year of use, in proportion to the passages. Each table must hold a row to copy.

    There is a task for each source, a claim for each 20 passages, and a receipt and an audit event
    for each passage. The claims are not indexed, so recall stays as it was.
    """
    db.execute("SET session_replication_role = replica")
    db.execute(f"""
        CREATE TEMP TABLE used AS
        SELECT id AS passage, source_id AS source, text,
            number % {PASSAGES_PER_CLAIM} = 0 AS is_cited,
            md5('claim' || number / {PASSAGES_PER_CLAIM})::uuid AS claim,
            now() - interval '365 days' * (1 - number::float / count(*) OVER ()) AS at
        FROM (
            SELECT id, source_id, text, row_number() OVER (ORDER BY id) - 1 AS number
            FROM memory_passage
        ) AS numbered
    """)
    at = {"created_at": "used.at"}
    _clone(db, "brains_task", "memory_source source", id="source.id", session_key="source.id")
    _clone(
        db,
        "brains_taskscope",
        "memory_source source",
        id="source.id",
        task_id="source.id",
    )
    _clone_claims(db, "used WHERE is_cited")
    _clone(db, "memory_receipt", "used", task_id="used.source", claim_id="used.claim", **at)
    _clone(db, "brains_auditevent", "used", at="used.at", target="'claim:' || used.claim")
    db.execute("VACUUM ANALYZE")
    db.execute("RESET session_replication_role")


def add_claims(db, count):
    """Make indexed claims of evenly spaced passages, of five kinds in turn and a year's dates.

    Each takes over its passage's postings and vector. The database must hold one claim to copy.
    """
    db.execute("SET session_replication_role = replica")
    [(partition,)] = db.execute("SELECT partition_id FROM memory_entry WHERE claim_id IS NOT NULL")
    db.execute(f"""
        CREATE TEMP TABLE used AS
        SELECT entry, passage, source, text, md5('claim' || number)::uuid AS claim,
            now() - interval '365 days' * (1 - number::float / total) AS at,
            (ARRAY['decision', 'fact', 'procedure', 'constraint', 'fix'])
                [1 + number / (total / {count}) % 5] AS kind
        FROM (
            SELECT entry.id AS entry, passage.id AS passage, passage.source_id AS source, text,
                row_number() OVER (ORDER BY passage.id) AS number, count(*) OVER () AS total
            FROM memory_passage passage JOIN memory_entry entry ON passage_id = passage.id
        ) AS numbered
        WHERE number % (total / {count}) = 0
    """)
    _clone_claims(db, "used", kind="used.kind")
    db.execute(f"""
        UPDATE memory_entry SET partition_id = {partition}, claim_id = claim, excerpt = text,
            passage_id = NULL, source_id = NULL, position = NULL, since = at
        FROM used WHERE id = entry
    """)
    for table in ("memory_posting", "memory_embedding"):
        db.execute(
            f"UPDATE {table} SET partition_id = {partition} FROM used WHERE entry_id = entry"
        )
    _count_terms(db)
    db.execute("VACUUM ANALYZE")
    db.execute("RESET session_replication_role")


def add_receipts(db, sessions):
    """Add 90 days of sessions. Each got 40 of the newest claims' headlines, and five claims whole.

    Call it after `add_claims`, on the same connection. The database must hold a receipt to copy.
    """
    db.execute("SET session_replication_role = replica")
    db.execute(f"""
        CREATE TEMP TABLE session AS
        SELECT number, md5('task' || number)::uuid AS id,
            now() - interval '90 days' * (1 - number::float / {sessions}) AS at
        FROM generate_series(1, {sessions}) AS number;
        CREATE TEMP TABLE newest AS
        SELECT claim, row_number() OVER (ORDER BY at DESC) - 1 AS place FROM used;
        CREATE TEMP TABLE given AS
        SELECT id AS task, at, claim, slot < 40 AS is_headline
        FROM session CROSS JOIN generate_series(0, 44) AS slot JOIN newest ON place = CASE
            WHEN slot < 40 THEN slot
            ELSE abs(hashint4(45 * number + slot)) % (SELECT count(*) FROM used)
        END
        ORDER BY at
    """)
    _clone(db, "brains_task", "session", id="session.id", session_key="session.id")
    columns = {
        "task_id": "task",
        "claim_id": "claim",
        "created_at": "at",
        "is_headline": "is_headline",
    }
    _clone(db, "memory_receipt", "given", **{to: f"given.{of}" for to, of in columns.items()})
    db.execute("VACUUM ANALYZE")
    db.execute("RESET session_replication_role")


def _clone_claims(db, rows, **values):
    """Insert a claim for each of the `rows` of `used`, with its revision and its citation."""
    common = {"text": "used.text", "created_at": "used.at"}
    dates = {"valid_from": "used.at", "trusted_at": "used.at"}
    own = {"id": "used.claim", "fingerprint": "md5(used.text)"}
    _clone(db, "memory_claim", rows, **own, **common, **dates, **values)
    _clone(db, "memory_revision", rows, claim_id="used.claim", **common)
    quoted = {"source_id": "used.source", "passage_id": "used.passage", "quote": "used.text"}
    _clone(db, "memory_citation", rows, claim_id="used.claim", **quoted)


def _clone(db, table, rows, **values):
    """Insert a row for each of `rows`, with these values and otherwise those of a stored row."""
    columns = db.execute(
        "SELECT column_name, is_identity = 'YES' FROM information_schema.columns "
        "WHERE table_name = %s",
        [table],
    )
    values = {name: f'model."{name}"' for name, is_counter in columns if not is_counter} | values
    names = ", ".join(f'"{name}"' for name in values)
    inserted = db.execute(
        f"INSERT INTO {table} ({names}) SELECT {', '.join(values.values())} "
        f"FROM (SELECT * FROM {table} ORDER BY id DESC LIMIT 1) AS model, {rows}"
    )
    assert inserted.rowcount, f"{table} has no row to copy."
