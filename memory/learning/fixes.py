"""The fix rule: a command failed, something changed, and the same command passed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from memory.claims.evidence import Evidence
from memory.learning.findings import Finding
from memory.learning.runs import Run
from memory.models import Claim, Passage
from memory.sources.events import edited_lines

_EDITS_SPELLED_OUT = 3
_EDITS_CITED = 8
_SNIPPET_CHARACTERS = 200
_QUOTE_CHARACTERS = 1200


@dataclass
class _Failure:
    run: Run
    edits: list[Passage] = field(default_factory=list)

    def note_edit(self, edit: Passage) -> None:
        removed, added = edited_lines(edit)
        for earlier in self.edits:
            # An edit that was tried and taken back is no part of the fix.
            undoes = earlier.target == edit.target and edited_lines(earlier) == (added, removed)
            if undoes and (removed or added):
                self.edits.remove(earlier)
                return
        self.edits.append(edit)


def find_fixes(passages: Sequence[Passage]) -> Iterator[Finding]:
    unsolved: list[_Failure] = []
    for passage in passages:
        if passage.kind == Passage.Kind.EDIT:
            for failure in unsolved:
                failure.note_edit(passage)
        elif passage.kind == Passage.Kind.COMMAND:
            run = Run.of(passage)
            repeated = [f for f in unsolved if run.command.repeats(f.run.command)]
            if run.passed:
                unsolved = [failure for failure in unsolved if failure not in repeated]
                # With nothing changed in between, the failure was only flaky.
                if solved := next((failure for failure in repeated if failure.edits), None):
                    yield _describe(solved, proof=run)
            elif run.failed and run.command.steps and not repeated:
                unsolved.append(_Failure(run))


def _describe(failure: _Failure, proof: Run) -> Finding:
    failed, edits = failure.run, failure.edits[-_EDITS_CITED:]
    command, proving = _snippet(failed.passage.target), _snippet(proof.passage.target)
    error = f" with {_snippet(failed.error, limit=300)}" if failed.error else ""
    changes = [_spell_out(edit) for edit in edits[-_EDITS_SPELLED_OUT:]]
    named = {edit.target for edit in edits[-_EDITS_SPELLED_OUT:]}
    if others := sorted({edit.target for edit in edits} - named):
        changes.append("also edited " + ", ".join(map(_snippet, others)))
    return Finding(
        kind=Claim.Kind.FIX,
        text=(
            f"{command} failed{error}. Fix: {'; '.join(changes)}. "
            f"Then {'it' if proving == command else proving} passed."
        ),
        evidence=[
            _quote(failed.passage, around=failed.error),
            *(_quote(edit) for edit in edits),
            _quote(proof.passage, around=proof.last_line),
        ],
    )


def _spell_out(edit: Passage) -> str:
    removed, added = (" ".join(lines).strip() for lines in edited_lines(edit))
    path = _snippet(edit.target)
    if removed and added:
        return f"in {path}, changed {_snippet(removed)} to {_snippet(added)}"
    if added or removed:
        return f"in {path}, {'added' if added else 'removed'} {_snippet(added or removed)}"
    return f"edited {path}"


def _snippet(text: str, limit: int = _SNIPPET_CHARACTERS) -> str:
    text = " ".join(text.split())
    if len(text) > limit:
        text = (text[:limit].rpartition(" ")[0] or text[:limit]) + " …"
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def _quote(passage: Passage, around: str = "") -> Evidence:
    """A short passage whole; of a long one, the lines that lead up to `around`."""
    text = passage.text
    end = text.rfind(around) + len(around) if around else 0
    if len(text) <= _QUOTE_CHARACTERS or end <= _QUOTE_CHARACTERS:
        return Evidence(text[:_QUOTE_CHARACTERS], passage)
    excerpt = text[end - _QUOTE_CHARACTERS : end]
    whole_lines = excerpt.partition("\n")[2]
    return Evidence(whole_lines if around in whole_lines else excerpt, passage)
