"""The fix rule: within one turn, a distinctive error, a plain remedy, and the same command passing.

Most failures are slips in code that is being written, and teach a later session nothing.

A captured command, and what its output says of it.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from memory.language.errors import ERROR_CHARACTERS, error_line, last_line
from memory.language.shell import Command, parse_command
from memory.learning.findings import Finding, as_code, quote_from
from memory.models import Claim, Passage
from memory.models.sources import command_output, edited_lines
from recollect_client._shared.redaction.scrubbing import WITHHELD

_FAILURES_FOLLOWED = 8
_MOST_CHANGES = 2
_MOST_LINES = 12
# An edit to one of these mends nothing, unless the failure named it.
_PROSE_FILE = re.compile(r"(?i)\.(?:md|rst|adoc)$|^(?:readme|changelog|licen[cs]e)\b")
_SILENCES_A_TEST = re.compile(
    r"mark\.(?:skip|xfail)\b|unittest\.skip\b|\b(?:it|test|describe)\.skip\b|\bx(?:it|describe)\("
    r"|\bt\.Skip\(|#\[ignore\]|@(?:Disabled|Ignore)\b"
)
# A compiler's or linter's diagnostic, a bare comparison, or only the news that something failed.
_ORDINARY_ERROR = re.compile(
    r"""\.\w+(?::\d+:\d+|\(\d+,\d+\)) | \.\w+:\d+:\ (?:error|warning) | ^\d+:\d+\ | error\[E\d+\]
      | ^(?:Syntax|Indentation|Name|Reference)Error | ^(?:AssertionError:\ )?(?:assert|expected)\b
      | ^\W*FAIL(?:ED)?\b | \b(?:task|tests?|build|command|script)\ failed | exit\ (?:code|status)
      | \b\d+\ (?:fail|error)""",
    re.VERBOSE | re.IGNORECASE,
)

_REPORTS_FAILURE = re.compile(
    r"^(?:FAILED|FAIL|ERROR|--- FAIL|Traceback \(|panic:|fatal:|npm ERR!|npm error|make.*\*\*\*)"
    r"|\b[1-9]\d* (?:fail|failed|failing|failures?|errors?)\b|(?:^|: )error\b[^\n:]{0,12}:"
    r"|^(?:E +)?[\w.]*(?:Error|Exception)\b[^\n:]{0,30}:|command not found",
    re.MULTILINE,
)
# A suite that passes may well print the errors that it tests for.
_REPORTS_SUCCESS = re.compile(r"(?s)\b0 (?:fail|failed|failures)\b(?!.*\b[1-9]\d* (?:fail|error))")
_RAN_NOTHING = re.compile(r"no tests (?:ran|found|to run)|^Ran 0 tests", re.MULTILINE | re.I)


@dataclass(frozen=True)
class Run:
    passage: Passage
    command: Command
    output: str

    @classmethod
    def of(cls, passage: Passage) -> "Run":
        return cls(
            passage, parse_command(passage.target), command_output(passage).replace(WITHHELD, "")
        )

    @property
    def failed(self) -> bool:
        # Agents often pipe into `tail`, which succeeds whatever came before it.
        is_hidden = (
            self.command.status_is_masked
            and _REPORTS_FAILURE.search(self.output)
            and not _REPORTS_SUCCESS.search(self.output)
        )
        return self.passage.succeeded is False or bool(is_hidden)

    @property
    def passed(self) -> bool:
        if self.failed or self.command.failure_is_ignored or _RAN_NOTHING.search(self.output):
            return False
        return self.passage.succeeded is True

    @property
    def error(self) -> str:
        return error_line(self.output) or self.last_line[:ERROR_CHARACTERS]

    @property
    def last_line(self) -> str:
        return last_line(self.output)


@dataclass(eq=False)
class _Failure:
    run: Run
    follows_edits: bool
    changes: list[Passage] = field(default_factory=list)

    @property
    def has_edits(self) -> bool:
        return any(change.kind == Passage.Kind.EDIT for change in self.changes)

    def note_edit(self, edit: Passage) -> None:
        name = edit.target.rpartition("/")[2]
        if _PROSE_FILE.search(name) and name not in self.run.passage.text:
            return
        removed, added = edited_lines(edit)
        for earlier in self.changes[-_MOST_CHANGES:]:
            # An edit that was tried and taken back is no part of the fix.
            undoes = earlier.target == edit.target and edited_lines(earlier) == (added, removed)
            if undoes and (removed or added):
                self.changes.remove(earlier)
                return
        self.changes.append(edit)

    def note_another_failure(self, run: Run) -> None:
        if run.error == self.run.error:
            # The commands tried so far changed nothing. Edits stay, for they are still in the code.
            self.changes = [change for change in self.changes if change.kind == Passage.Kind.EDIT]


def find_fixes(passages: Sequence[Passage]) -> Iterator[Finding]:
    for failure, proof in _follow(passages):
        # With nothing changed in between, the failure was only flaky.
        has_remedy = failure.changes or proof.command.prepares_more_than(failure.run.command)
        is_own_slip = failure.follows_edits and failure.has_edits
        if (
            has_remedy
            and not is_own_slip
            and is_distinctive(error_line(failure.run.output))
            and _is_plain(failure.changes)
        ):
            yield _describe(failure, proof)


def is_distinctive(error: str) -> bool:
    """Whether someone who meets this error again is likely to have the same problem."""
    return len(error.split()) > 1 and not _ORDINARY_ERROR.search(error)


def _is_plain(changes: Sequence[Passage]) -> bool:
    """One or two commands, or a few lines of one file that silence no test."""
    edits = [change for change in changes if change.kind == Passage.Kind.EDIT]
    if len(changes) > _MOST_CHANGES or len({edit.target for edit in edits}) > 1:
        return False
    for removed, added in map(edited_lines, edits):
        before, after = (len(_SILENCES_A_TEST.findall("\n".join(s))) for s in (removed, added))
        if after > before or not 0 < len(removed + added) <= _MOST_LINES:
            return False
    return True


def _follow(passages: Sequence[Passage]) -> Iterator[tuple[_Failure, Run]]:
    """Each failure that a run of the same turn ended, with that run."""
    unsolved: deque[_Failure] = deque(maxlen=_FAILURES_FOLLOWED)
    has_edited = False
    for passage in passages:
        if passage.kind == Passage.Kind.PROMPT:
            unsolved.clear()
            has_edited = False
        elif passage.kind == Passage.Kind.EDIT:
            has_edited = True
            for failure in unsolved:
                failure.note_edit(passage)
        elif passage.kind == Passage.Kind.COMMAND:
            run = Run.of(passage)
            if ended := _note_run(unsolved, run, follows_edits=has_edited):
                yield ended, run


def _note_run(unsolved: deque[_Failure], run: Run, *, follows_edits: bool) -> _Failure | None:
    """Bring the open failures up to date, and return the one that this run ends."""
    if run.command.sets_edits_aside:
        # Whatever passes now, passes on other code.
        unsolved.clear()
    repeated = [failure for failure in unsolved if run.command.repeats(failure.run.command)]
    if run.passed:
        for failure in repeated:
            unsolved.remove(failure)
        for failure in unsolved if run.command.changes_something else []:
            failure.changes.append(run.passage)
        return next(iter(repeated), None)
    if run.failed and repeated:
        repeated[0].note_another_failure(run)
    # What git refuses, it explains itself.
    elif run.failed and any(step[0] != "git" for step in run.command.steps):
        unsolved.append(_Failure(run, follows_edits))
    return None


def _describe(failure: _Failure, proof: Run) -> Finding:
    failed, changes = failure.run, failure.changes
    command, proving = as_code(failed.passage.target), as_code(proof.passage.target)
    outcome = f"Then {'it' if proving == command else proving} passed."
    steps = "; ".join(map(_spell_out, changes))
    fix = f"{steps}. {outcome}" if steps else f"ran {proving}, which passed."
    return Finding(
        kind=Claim.Kind.FIX,
        text=f"{command} failed with {as_code(failed.error, limit=300)}. Fix: {fix}",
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
    return f"in {target}, {'added' if added else 'removed'} {as_code(added or removed)}"
