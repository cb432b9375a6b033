"""Handovers. The agent writes one; without that, a session leaves its branch, commits and files."""

import re
from collections.abc import Mapping, Sequence

from django.db.models import Count, Max, Q

from memory.claims.evidence import Evidence
from memory.learning.findings import Finding, as_code
from memory.models import Claim, Passage, Session

_MOST_FILES = 10
_MOST_COMMITS = 5
# As git prints it: [main 1a2b3c4] Round totals half-even
_COMMITTED = re.compile(r"^\[[^\]\n]* ([0-9a-f]{7,40})\] (.{1,200})", re.MULTILINE)


def is_substantial(session: Session) -> bool:
    is_edit = Q(kind=Passage.Kind.EDIT)
    counts = session.source.passages.aggregate(
        files=Count("target", filter=is_edit, distinct=True),
        steps=Count("pk", filter=is_edit | Q(kind=Passage.Kind.COMMAND)),
    )
    return bool(counts["steps"] >= {0: 15, 1: 5}.get(counts["files"], 3))


def list_work(session: Session) -> Finding | None:
    """Return a handover of the session's branch, commits and files. It repeats no prompt."""
    passages = session.source.passages
    edits = passages.filter(kind=Passage.Kind.EDIT)
    last = edits.values("target").annotate(last=Max("position")).order_by("-last")[:_MOST_FILES]
    files = list(edits.filter(position__in=[row["last"] for row in last]))
    runs = passages.filter(kind=Passage.Kind.COMMAND, succeeded=True, target__contains="commit")
    commits = [
        (line, run)
        for run in reversed(runs.reverse()[: 4 * _MOST_COMMITS])
        for line in _COMMITTED.finditer(run.text)
    ][-_MOST_COMMITS:]
    if not (files or commits):
        return None
    sections = {
        "Branch": [as_code(session.branch)] if session.branch else [],
        "Commits": [f"{line[1]} {as_code(line[2])}" for line, _ in commits],
        "Files": [as_code(edit.target, 100) for edit in files],
    }
    evidence = [
        *(Evidence(line[0], run) for line, run in commits),
        *(Evidence(edit.text.partition("\n")[0], edit) for edit in files),
    ]
    return Finding(Claim.Kind.HANDOVER, format_handover(sections), evidence)


def format_handover(sections: Mapping[str, Sequence[str]]) -> str:
    lists = ("Branch", "Commits", "Files")
    return "\n".join(
        f"{name}: {', '.join(parts) if name in lists else ' '.join(map(_closed, parts))}"
        for name, parts in sections.items()
        if parts
    )


def _closed(sentence: str) -> str:
    return sentence if sentence.endswith((".", "!", "?", "。")) else f"{sentence.rstrip(':')}."
