"""The fix rule: a command failed, something changed, and the same command passed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from memory.learning.findings import Finding, as_code, quote_from
from memory.learning.runs import Run
from memory.models import Claim, Passage
from memory.sources.events import edited_lines

_CHANGES_SPELLED_OUT = 3
_CHANGES_CITED = 8
# An edit to one of these mends nothing, unless the failure named it.
_PROSE_FILE = re.compile(r"(?i)\.(?:md|rst|adoc)$|^(?:readme|changelog|licen[cs]e)\b")
_SILENCES_A_TEST = re.compile(
    r"mark\.(?:skip|xfail)\b|unittest\.skip\b|\b(?:it|test|describe)\.skip\b|\bx(?:it|describe)\("
    r"|\bt\.Skip\(|#\[ignore\]|@(?:Disabled|Ignore)\b"
)
_TEST_FILE = re.compile(r"(?i)(?<![a-z])(?:tests?|spec)(?![a-z])")
_NOT_WRITTEN_YET = re.compile(
    r"cannot import name '(\w+)'|has no attribute '(\w+)'|(\w+)'? is not (?:defined|a function)"
    r"|undefined: (\w+)"
)


@dataclass(eq=False)
class _Failure:
    first: Run
    latest: Run
    changes: list[Passage] = field(default_factory=list)

    @property
    def has_edits(self) -> bool:
        return any(change.kind == Passage.Kind.EDIT for change in self.changes)

    def note_edit(self, edit: Passage) -> None:
        name = edit.target.rpartition("/")[2]
        if _PROSE_FILE.search(name) and name not in self.latest.passage.text:
            return
        removed, added = edited_lines(edit)
        for earlier in self.changes:
            # An edit that was tried and taken back is no part of the fix.
            undoes = earlier.target == edit.target and edited_lines(earlier) == (added, removed)
            if undoes and (removed or added):
                self.changes.remove(earlier)
                return
        self.changes.append(edit)

    def note_another_failure(self, run: Run) -> None:
        if run.error == self.latest.error:
            # The commands tried so far changed nothing. Edits stay, for they are still in the code.
            self.changes = [change for change in self.changes if change.kind == Passage.Kind.EDIT]
        self.latest = run


def find_fixes(passages: Sequence[Passage]) -> Iterator[Finding]:
    for failure, proof in _follow(passages):
        # With nothing changed in between, the failure was only flaky.
        if (
            proof
            and (failure.changes or proof.command.prepares_more_than(failure.first.command))
            and not any(map(_silences_a_test, failure.changes))
            and not _was_meant_to_fail(failure.first, passages)
        ):
            yield _describe(failure, proof)


def _silences_a_test(change: Passage) -> bool:
    if change.kind != Passage.Kind.EDIT:
        return False
    before, after = (len(_SILENCES_A_TEST.findall("\n".join(s))) for s in edited_lines(change))
    return after > before


def _was_meant_to_fail(run: Run, passages: Sequence[Passage]) -> bool:
    """A test that was written first, for code that does not exist yet."""
    missing = _NOT_WRITTEN_YET.search(run.error)
    return missing is not None and any(
        passage.kind == Passage.Kind.EDIT
        and _TEST_FILE.search(passage.target)
        and "".join(missing.groups("")) in "\n".join(edited_lines(passage)[1])
        for passage in takewhile(lambda earlier: earlier is not run.passage, passages)
    )


def unsolved_failures(passages: Sequence[Passage]) -> list[Run]:
    return [failure.latest for failure, proof in _follow(passages) if proof is None]


def _follow(passages: Sequence[Passage]) -> Iterator[tuple[_Failure, Run | None]]:
    """Each failure, with the run that ended it if there is one."""
    unsolved: list[_Failure] = []
    for passage in passages:
        if passage.kind == Passage.Kind.EDIT:
            for failure in unsolved:
                failure.note_edit(passage)
        elif passage.kind == Passage.Kind.COMMAND:
            run = Run.of(passage)
            if run.command.sets_edits_aside:
                # Whatever passes now, passes without the edits.
                unsolved = [failure for failure in unsolved if not failure.has_edits]
            repeated = [f for f in unsolved if run.command.repeats(f.first.command)]
            if run.passed:
                yield from ((failure, run) for failure in repeated[:1])
                unsolved = [failure for failure in unsolved if failure not in repeated]
                for failure in unsolved if run.command.changes_something else []:
                    failure.changes.append(passage)
            elif run.failed and repeated:
                repeated[0].note_another_failure(run)
            elif run.failed and run.command.steps:
                unsolved.append(_Failure(run, run))
    yield from ((failure, None) for failure in unsolved)


def _describe(failure: _Failure, proof: Run) -> Finding:
    failed, changes = failure.first, failure.changes[-_CHANGES_CITED:]
    command, proving = as_code(failed.passage.target), as_code(proof.passage.target)
    error = f" with {as_code(failed.error, limit=300)}" if failed.error else ""
    spelled_out = changes[-_CHANGES_SPELLED_OUT:]
    steps = [_spell_out(change) for change in spelled_out]
    if others := sorted({c.target for c in changes} - {c.target for c in spelled_out}):
        steps.append("also " + ", ".join(as_code(other, limit=100) for other in others))
    outcome = f"Then {'it' if proving == command else proving} passed."
    fix = f"{'; '.join(steps)}. {outcome}" if steps else f"ran {proving}, which passed."
    return Finding(
        kind=Claim.Kind.FIX,
        text=f"{command} failed{error}. Fix: {fix}",
        evidence=[
            quote_from(failed.passage, around=failed.error),
            *(quote_from(change) for change in changes),
            quote_from(proof.passage, around=proof.last_line),
        ],
    )


def _spell_out(change: Passage) -> str:
    target = as_code(change.target)
    if change.kind == Passage.Kind.COMMAND:
        return f"ran {target}"
    removed, added = (" ".join(lines).strip() for lines in edited_lines(change))
    if removed and added:
        return f"in {target}, changed {as_code(removed)} to {as_code(added)}"
    if added or removed:
        return f"in {target}, {'added' if added else 'removed'} {as_code(added or removed)}"
    return f"edited {target}"
