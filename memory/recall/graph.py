"""The graph channel: claims that are tied to the files and subjects in play."""

from collections.abc import Sequence
from enum import Enum

from memory.recall import ties
from memory.recall.corpus import Corpus
from memory.recall.question import Question

_LONGEST_SUBJECT = 3


class Tie(Enum):
    """How a claim is tied to the question, with its score."""

    NAMED_FILE = 1.0
    NAMED_SUBJECT = 0.6
    OPEN_FILE = 0.5
    SHARED = 0.3  # A file or subject in common with a claim that another channel put first.


def search_graph(
    corpus: Corpus,
    question: Question,
    *,
    open_files: Sequence[str],
    leaders: Sequence[int],
    depth: int,
) -> dict[int, Tie]:
    statement = f"""
        WITH shared AS (
            SELECT tie FROM memory_entry, unnest(ties) AS tie
            WHERE id = ANY(%(leaders)s::bigint[]) AND tie ^@ ANY(%(kinds)s::text[])
        )
        SELECT id, CASE
            WHEN ties && %(named)s::text[] THEN 0
            WHEN ties && %(subjects)s::text[] THEN 1
            WHEN ties && %(open)s::text[] THEN 2
            ELSE 3
        END AS tie
        FROM (
            SELECT id, shelf_id, ties, since FROM memory_entry
            WHERE ties IS NOT NULL AND ties && (
                %(named)s::text[] || %(subjects)s::text[] || %(open)s::text[] || ARRAY(TABLE shared)
            )
            OFFSET 0
        ) AS entry
        WHERE {corpus.holds("entry")}
        ORDER BY tie, since DESC LIMIT %(depth)s
    """
    rows = corpus.fetch(
        statement,
        named=ties.file_keys(question.paths),
        subjects=_subject_keys(question.words),
        open=ties.file_keys(open_files),
        leaders=list(leaders),
        kinds=[ties.FILE, ties.SUBJECT],
        depth=depth,
    )
    found = {entry: list(Tie)[tie] for entry, tie in rows}
    return {entry: tie for entry, tie in found.items() if tie != Tie.SHARED or entry not in leaders}


def _subject_keys(words: list[str]) -> list[str]:
    return [
        ties.subject_key(" ".join(words[start : start + size]))
        for size in range(1, _LONGEST_SUBJECT + 1)
        for start in range(len(words) - size + 1)
    ]
