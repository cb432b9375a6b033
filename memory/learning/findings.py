"""Handovers. The agent writes one; without that, a session leaves its branch, commits and files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.db.models import Count, Max, Q

from memory.claims.evidence import Evidence
from memory.models import Claim, Passage, Session

_SNIPPET_CHARACTERS = 200

_MOST_FILES = 10
_MOST_COMMITS = 5
# As git prints it: [main 1a2b3c4] Round totals half-even
_COMMITTED = re.compile(r"^\[[^\]\n]* ([0-9a-f]{7,40})\] (.{1,200})", re.MULTILINE)


@dataclass(frozen=True)
class Finding:
    """What a rule or a model saw in a source. It becomes a claim only through verification."""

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


def as_code(text: str, limit: int = _SNIPPET_CHARACTERS) -> str:
    text = " ".join(text.split())
    if len(text) > limit:
        text = (text[:limit].rpartition(" ")[0] or text[:limit]) + " …"
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def quote_from(passage: Passage, around: str = "", limit: int = 1200) -> Evidence:
    """A short passage whole; of a long one, the lines that lead up to `around`."""
    text = passage.text
    if len(text) <= limit:
        return Evidence(text, passage)
    end = text.rfind(around) + len(around) if around else 0
    # Cuts fall between words, so that erasing a word leaves no half of it behind.
    if end <= limit:
        return Evidence(text[: limit + 1].rsplit(maxsplit=1)[0], passage)
    excerpt = text[end - limit : end]
    whole_lines = excerpt.partition("\n")[2]
    return Evidence(
        whole_lines if around in whole_lines else excerpt.split(maxsplit=1)[-1], passage
    )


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
