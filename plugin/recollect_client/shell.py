"""Judge from a command's words, and from its output, whether they may be captured.

This is a reading of the text, not a shell parser. Where it errs, it withholds.
"""

import re

from recollect_client.redaction import is_credential_path

_WORD = re.compile(r"""[^\s"'`=<>|;&(){},:@]+""")
_OWN_COMMAND = re.compile(
    r"""(?:^|[;&|(`]|-c\ ["'])\ *+
    (?:(?:\w+=\S*|sudo|env|time|exec|uvx|(?:uv|pipx)\ run|timeout\ \S+|--from\ \S+)\ +){0,10}
    (?:["'][^"'\n]{0,300}[/\\]|[^\s;&|(`]{0,300}[/\\])?recollect(?:\.exe)?["']?(?:\s|$)
    | -m\ recollect_client\b""",
    re.VERBOSE | re.MULTILINE,
)
# `source .env && pytest` shows nothing of the file, and its output is worth learning from.
_LOADS_A_FILE = re.compile(r"(?:\bsource|(?<![^\s;&(])\.|--env-file|\bssh -i)[ =]+[^\s;&|]+")
_PRINTS_VARIABLES = re.compile(r"(?<![\w.-])(?:env|printenv|echo|printf|export|set|config)\b")
_MAY_CARRY_CONTENTS = re.compile(r"<<|\b(?:echo|printf|tee|sed|perl|awk|write\w*|\w+-Content)\b")
# How grep, diff and head name the file that lines come from.
_LINE_SOURCE = re.compile(
    r"^(?:([^\s:]+?)(?::|-\d+-)|(?:\+\+\+|---) (\S+)|==> (.+) <==$)", re.MULTILINE
)


def runs_recollect(command: str) -> bool:
    return "recollect" in command and bool(_OWN_COMMAND.search(command))


def touches_credentials(command: str) -> bool:
    if not _PRINTS_VARIABLES.search(command):
        command = _LOADS_A_FILE.sub("", command)
    return any(map(may_name_credentials, set(_WORD.findall(command))))


def may_carry_contents(command: str) -> bool:
    """Say whether the command's own text could be what it writes to a file."""
    return bool(_MAY_CARRY_CONTENTS.search(command))


def may_name_credentials(pattern: str) -> bool:
    """Like `is_credential_path`, for a path that may hold wildcards."""
    return is_credential_path(pattern) or is_credential_path(pattern.rstrip("*?"))


def quotes_credentials(output: str) -> bool:
    """Say whether a search or a diff shows lines of a credential file."""
    return any(is_credential_path("".join(names)) for names in _LINE_SOURCE.findall(output))
