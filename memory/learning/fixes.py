"""Find fixes: within one turn, a distinctive error, a small remedy, and the command passing.

Most failures are slips in code that is being written, and teach a later session nothing.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from memory.claims.evidence import Evidence
from memory.language.errors import ERROR_CHARACTERS, error_line, last_line
from memory.language.shell import Command, parse_command
from memory.learning.findings import Finding, as_code
from memory.models import Claim, Passage
from memory.models.sources import command_output, edited_lines
from recollect_client._shared.redaction.scrubbing import WITHHELD

_FAILURES_FOLLOWED = 8
_MOST_CHANGES = 2
_MOST_LINES = 12
_QUOTE_CHARACTERS = 1200
# An edit to one of these fixes nothing, unless the failure named it.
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
    """A captured command, and what its output says of its success."""

    passage: Passage
    command: Command
    output: str

    @classmethod
    def of(cls, passage: Passage) -> "Run":
        output = command_output(passage).replace(WITHHELD, "")
        return cls(passage, parse_command(passage.target), output)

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
        return error_line(self.output) or last_line(self.output)[:ERROR_CHARACTERS]


@dataclass(eq=False)
class _Failure:
    run: Run
    follows_edits: bool
    changes: list[Passage] = field(default_factory=list)

    @property
    def edits(self) -> list[Passage]:
        return [change for change in self.changes if change.kind == Passage.Kind.EDIT]

    def add_edit(self, edit: Passage) -> None:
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


def find_fixes(passages: Sequence[Passage]) -> Iterator[Finding]:
    for failure, proof in _solved_failures(passages):
        # With nothing changed in between, the failure was only flaky.
        has_remedy = failure.changes or proof.command.prepares_more_than(failure.run.command)
        is_own_slip = failure.follows_edits and failure.edits
        error = error_line(failure.run.output)
        if has_remedy and not is_own_slip and is_distinctive(error) and _is_small(failure):
            yield _describe(failure, proof)


def is_distinctive(error: str) -> bool:
    """Return whether someone who meets this error again is likely to have the same problem."""
    return len(error.split()) > 1 and not _ORDINARY_ERROR.search(error)


def _is_small(failure: _Failure) -> bool:
    """Return whether the remedy is a command or two, or a few lines that silence no test."""
    if len(failure.changes) > _MOST_CHANGES or len({edit.target for edit in failure.edits}) > 1:
        return False
    for removed, added in map(edited_lines, failure.edits):
        before, after = (len(_SILENCES_A_TEST.findall("\n".join(s))) for s in (removed, added))
        if after > before or not 0 < len(removed + added) <= _MOST_LINES:
            return False
    return True


def _solved_failures(passages: Sequence[Passage]) -> Iterator[tuple[_Failure, Run]]:
    """Yield each failure that a run of the same turn ended, with that run."""
    unsolved: deque[_Failure] = deque(maxlen=_FAILURES_FOLLOWED)
    has_edited = False
    for passage in passages:
        if passage.kind == Passage.Kind.PROMPT:
            unsolved.clear()
            has_edited = False
        elif passage.kind == Passage.Kind.EDIT:
            has_edited = True
            for failure in unsolved:
                failure.add_edit(passage)
        elif passage.kind == Passage.Kind.COMMAND:
            run = Run.of(passage)
            if ended := _apply_run(unsolved, run, follows_edits=has_edited):
                yield ended, run


def _apply_run(unsolved: deque[_Failure], run: Run, *, follows_edits: bool) -> _Failure | None:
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
        if run.error == repeated[0].run.error:
            # The commands tried so far changed nothing. Edits stay, for they are still in the code.
            repeated[0].changes = repeated[0].edits
    # What git refuses, it explains itself.
    elif run.failed and any(step[0] != "git" for step in run.command.steps):
        unsolved.append(_Failure(run, follows_edits))
    return None


def _describe(failure: _Failure, proof: Run) -> Finding:
    failed, changes = failure.run, failure.changes
    command, proving = as_code(failed.passage.target), as_code(proof.passage.target)
    outcome = f"Then {'it' if proving == command else proving} passed."
    steps = "; ".join(map(_describe_change, changes))
    fix = f"{steps}. {outcome}" if steps else f"ran {proving}, which passed."
    return Finding(
        kind=Claim.Kind.FIX,
        text=f"{command} failed with {as_code(failed.error, limit=300)}. Fix: {fix}",
        evidence=[
            _excerpt(failed.passage, around=failed.error),
            *(_excerpt(change) for change in changes),
            _excerpt(proof.passage, around=last_line(proof.output)),
        ],
    )


def _describe_change(change: Passage) -> str:
    target = as_code(change.target)
    if change.kind == Passage.Kind.COMMAND:
        return f"ran {target}"
    removed, added = (" ".join(lines).strip() for lines in edited_lines(change))
    if removed and added:
        return f"in {target}, changed {as_code(removed)} to {as_code(added)}"
    return f"in {target}, {'added' if added else 'removed'} {as_code(added or removed)}"


def _excerpt(passage: Passage, around: str = "") -> Evidence:
    """Quote a short passage whole, and of a long one the lines that lead up to `around`."""
    text, limit = passage.text, _QUOTE_CHARACTERS
    if len(text) <= limit:
        return Evidence(text, passage)
    end = text.rfind(around) + len(around) if around else 0
    # Cuts fall between words, so that erasing a word leaves no half of it behind.
    if end <= limit:
        return Evidence(text[: limit + 1].rsplit(maxsplit=1)[0], passage)
    excerpt = text[end - limit : end]
    whole_lines = excerpt.partition("\n")[2]
    quote = whole_lines if around in whole_lines else excerpt.split(maxsplit=1)[-1]
    return Evidence(quote, passage)
