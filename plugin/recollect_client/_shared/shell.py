"""Judge from a command's words, and from its output, whether they may be captured.

This is a reading of the text, not a shell parser. Where it errs, it withholds. As in `redaction`,
the patterns are strings, so that a hook compiles only those that it uses.
"""

import re
from fnmatch import fnmatchcase

from recollect_client._shared.redaction.scrubbing import WITHHELD, is_credential_path
from recollect_client._shared.text import is_cut_mark

_WORD = r"""[^\s"'`=<>|;&(){},:@]+"""
_OWN_COMMAND = r"""(?mx)(?:^|[;&|(`]|-c\ ["'])\ *+
    (?:(?:\w+=\S*|sudo|env|time|exec|uvx|(?:uv|pipx)\ run|timeout\ \S+|--from\ \S+)\ +){0,10}
    (?:["'][^"'\n]{0,300}[/\\]|[^\s;&|(`]{0,300}[/\\])?recollect(?:\.exe)?["']?(?:\s|$)
  | -m\ recollect_client\b"""
_BRAIN_ADDRESS = r"/api/brains/[^\s/]"
_HTTP_CLIENT = (
    r"(?<![\w.-])(?:curl(?:\.exe)?|wget|https?|xh|Invoke-(?:RestMethod|WebRequest))\s"
    r"|\b(?:urlopen|fetch|(?:requests|httpx)\.\w+)\("
)
# `source .env && pytest` shows nothing of the file, and its output is worth learning from.
_LOADS_A_FILE = r"(?m)(?:(?:^|[;&(]|-c [\"']) {0,8}(?:source|\.)|--env-file|\bssh -i)[ =]+[^\s;&|]+"
_PRINTS_VARIABLES = r"(?<![\w.-])(?:env|printenv|echo|printf|export|set|config)\b"
_MAY_CARRY_CONTENTS = r"<<|\b(?:echo|printf|tee|sed|perl|awk|write\w*|\w+-Content)\b"
_VARIABLE_NAME = r"(?<![\w./-])\w++="

_WILDCARD = r"[*?\[]"
# What a wildcard is tried against. Any name could be a credential's, so `*` alone says nothing.
_USUAL_NAMES = (
    *(".env", ".env.local", ".env.production", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".git-credentials", ".vault-token", ".secrets", ".ssh", ".aws", ".gnupg", ".kube"),
    *("id_rsa", "id_ecdsa", "id_ed25519", "credentials.json", "secrets.json", "secrets.yml"),
    *("secrets.yaml", "secrets.toml", "secret_key", "first-password.json"),
)
_TELLING_PREFIX = 3

# How grep names the file of each line, and how diff and head name that of the lines below.
_LINE_SOURCE = r"(?m)^([^\s:]+?)(?::|-\d+-)"
_SECTION_SOURCE = r"(?m)^(?:\+\+\+|---|==>) ([^\t\r\n]+?)(?: <==)?(?:[\t\r]|$)"
_SECTION_STARTS = ("diff ", "==> ")

_QUOTED = r"""'[^']*+'|"(?:[^"\\]|\\.)*+\""""
_ARGUMENT = rf"""{_QUOTED}|[^\s;&|<>'"]++"""
# An option that brings a pattern of its own makes the next argument a file, so it ends the match.
_SEARCH = rf"""(?:[ef]?grep|rg|ag|ack|sed|awk)
    (?:\ +(?:-[ABCgmt]\ (?:{_ARGUMENT})|-[^\Wef]++(?=\ )|--(?!regexp|file|expression)\S*+)){{0,20}}+
    (?:\ +-[^\Wef]*+e)?"""
_INTERPRETER = r"(?:node|bun|deno|tsx|python[\d.]*|ruby|perl|php)"
_EXPRESSION = rf"""(?msx)(?<![\w.-])(?:
        {_SEARCH}
      | {_INTERPRETER}(?:\ [\w./=-]++){{0,5}}?\ (?:-[cepr]|--eval|--print|eval)
      | (?:pytest|jest|vitest|mocha|test|git)\ (?:[^\n;&|]{{0,200}}?\ )?(?:-[kmtGS]|-run|--grep)
      | "pattern":
    )[\ =]+(?P<argument>{_ARGUMENT})
  | (?<![\w.-]){_INTERPRETER}(?:\ -)?\ <<-?\ ?["']?(?P<end>\w++)["']?\n
    (?P<script>.*?)(?:^(?P=end)$|\Z)"""
# Code puts a file's name in quotes, so a name next to a quote or a slash stays.
_IDENTIFIER = r"""(?<![\w./'"-])\w++(?:[\\?]?\.\w++)*+(?![/'"-]|\\["'])"""
_NEVER_A_FILE = r"(?<![\w./-])(?:process|import\.meta|Bun|Deno|Rails)\\?\.env\b"
_STRING = rf"(?s)(?P<shell>sh -\w{{0,3}}c +)?(?:{_QUOTED})"
_ANYTHING = r"(?<!\w)\.\*(?!\w)"


def runs_recollect(command: str) -> bool:
    """Say whether the command runs the client, or calls a Brain's API."""
    if re.search(_BRAIN_ADDRESS, command) and re.search(_HTTP_CLIENT, command):
        return True
    return "recollect" in command and bool(re.search(_OWN_COMMAND, command))


def touches_credentials(command: str) -> bool:
    if not re.search(_PRINTS_VARIABLES, command):
        command = re.sub(_LOADS_A_FILE, "", command)
    command = re.sub(_VARIABLE_NAME, " ", _without_expressions(command))
    return any(map(may_name_credentials, set(re.findall(_WORD, command))))


def may_carry_contents(command: str) -> bool:
    """Say whether the command's own text could be what it writes to a file."""
    return bool(re.search(_MAY_CARRY_CONTENTS, command))


def may_name_credentials(pattern: str) -> bool:
    """Say whether a path, which may hold wildcards, could be a credential file's."""
    if is_credential_path(pattern) or is_credential_path(pattern.rstrip("*?\\")):
        return True
    return any(map(_matches_a_usual_name, pattern.split("/")))


def withhold_credential_lines(output: str) -> str:
    """Replace the lines that a search or a diff took from credential files."""
    names = {*re.findall(_LINE_SOURCE, output), *re.findall(_SECTION_SOURCE, output)}
    if not (sources := set(filter(is_credential_path, names))):
        return output
    # Grep marks a match with ":" and its context with "-".
    prefixes = tuple(source + mark for source in sources for mark in ":-")
    kept: list[str] = []
    in_section = follows_cut = False
    for line in output.split("\n"):
        if (header := re.match(_SECTION_SOURCE, line)) and header[1] in sources:
            in_section = True
        elif line.startswith(_SECTION_STARTS):
            in_section = False
        # The line after a cut has lost its start, and with it the name of its file.
        if not (in_section or follows_cut or line.startswith(prefixes)):
            kept.append(line)
        elif kept[-1:] != [WITHHELD]:
            kept.append(WITHHELD)
        follows_cut = is_cut_mark(line)
    return "\n".join(kept)


def _matches_a_usual_name(glob: str) -> bool:
    if not (wildcard := re.search(_WILDCARD, glob)):
        return False
    prefix = glob[: wildcard.start()]
    is_telling = prefix.startswith(".") or len(prefix) >= _TELLING_PREFIX
    return is_telling and any(
        name.startswith(prefix) and fnmatchcase(name, glob) for name in _USUAL_NAMES
    )


def _without_expressions(command: str) -> str:
    """Drop what only looks like a file's name in a search pattern or in code: `event.key`."""
    command = re.sub(_NEVER_A_FILE, "", re.sub(_EXPRESSION, _without_identifiers, command))
    return re.sub(_STRING, _without_quoted_wildcards, command)


def _without_identifiers(match: re.Match[str]) -> str:
    group = "argument" if match["argument"] else "script"
    code = match[group]
    if "$(" in code or "`" in code:
        return match[0]
    quote = code[0] if code.startswith(("'", '"')) else ""
    lead = match.string[match.start() : match.start(group)]
    masked = re.sub(_IDENTIFIER, "_", code.removeprefix(quote).removesuffix(quote))
    return lead + quote + masked + quote


def _without_quoted_wildcards(string: re.Match[str]) -> str:
    return string[0] if string["shell"] else re.sub(_ANYTHING, "_", string[0])
