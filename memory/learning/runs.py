"""A captured command, and what its output says of it."""

import re
from dataclasses import dataclass

from memory.learning.shell import Command, parse_command
from memory.models import Passage
from memory.sources.events import command_output
from recollect_client.redaction import WITHHELD

_ERROR_CHARACTERS = 240

_REPORTS_FAILURE = re.compile(
    r"^(?:FAILED|FAIL|ERROR|--- FAIL|Traceback \(|panic:|fatal:|npm ERR!|npm error|make.*\*\*\*)"
    r"|\b[1-9]\d* (?:failed|failing|failures?|errors?)\b|(?:^|: )error\b[^\n:]{0,12}:"
    r"|^(?:E +)?[\w.]*(?:Error|Exception)\b[^\n:]{0,30}:|command not found",
    re.MULTILINE,
)
_RAN_NOTHING = re.compile(r"no tests (?:ran|found|to run)|^Ran 0 tests", re.MULTILINE | re.I)
# The line that best names an error, by kind. The first kind that occurs wins.
_RAISED = re.compile(r"^(?:E +| *)((?:[\w.]*(?:Error|Exception)\b[^\n:]{0,30}:|assert ).*)", re.M)
_REPORTED = (
    re.compile(r"^ *(.{0,200}\b(?:error|fatal|panic|panicked)\b[^\n:]{0,12}:.*)", re.M | re.I),
    re.compile(
        r"^ *(.{0,200}(?:not found|no such|denied|refused|cannot|can't|could not|unable to"
        r"|undefined|already in use|timed out|missing|expected|invalid).*)",
        re.M | re.I,
    ),
    re.compile(r"^ *(.{0,200}(?:\bfail|\berr).*)", re.M | re.I),
)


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
        is_hidden = self.command.status_is_masked and _REPORTS_FAILURE.search(self.output)
        return self.passage.succeeded is False or bool(is_hidden)

    @property
    def passed(self) -> bool:
        if self.failed or self.command.failure_is_ignored or _RAN_NOTHING.search(self.output):
            return False
        return self.passage.succeeded is True

    @property
    def error(self) -> str:
        """One line of the output, exactly as it stands there."""
        # Python prints the exception that ended the program last.
        if raised := _RAISED.findall(self.output):
            line = raised[-1] if "Traceback (" in self.output else raised[0]
        else:
            matches = (pattern.search(self.output) for pattern in _REPORTED)
            line = next((match[1] for match in matches if match), self.last_line)
        return str(line).strip()[:_ERROR_CHARACTERS]

    @property
    def last_line(self) -> str:
        line = self.output.rstrip().rpartition("\n")[2].strip()
        return "" if re.fullmatch(r"Exit code \d+", line) else line
