"""A captured command, and what its output says of it."""

import re
from dataclasses import dataclass

from memory.language.errors import ERROR_CHARACTERS, error_line, last_line
from memory.language.shell import Command, parse_command
from memory.models import Passage
from memory.sources.events import command_output
from recollect_client._redaction import WITHHELD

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
