"""Search patterns and inline code, where `event.key` is a property and `.*` is no wildcard."""

from recollect_client._patterns import lazy_pattern
from recollect_client._typing import Match

_QUOTED = r"""'[^']*+'|"(?:[^"\\]|\\.)*+\""""
_ARGUMENT = rf"""{_QUOTED}|[^\s;&|<>'"]++"""
# An option that brings a pattern of its own makes the next argument a file, so it ends the match.
_SEARCH = rf"""(?:[ef]?grep|rg|ag|ack|sed|awk)
    (?:\ +(?:-[ABCgmt]\ (?:{_ARGUMENT})|-[^\Wef]++(?=\ )|--(?!regexp|file|expression)\S*+)){{0,20}}+
    (?:\ +-[^\Wef]*+e)?"""
_INTERPRETER = r"(?:node|bun|deno|tsx|python[\d.]*|ruby|perl|php)"
_EXPRESSION = lazy_pattern(
    rf"""(?<![\w.-])(?:
        {_SEARCH}
      | {_INTERPRETER}(?:\ [\w./=-]++){{0,5}}?\ (?:-[cepr]|--eval|--print|eval)
      | (?:pytest|jest|vitest|mocha|test|git)\ (?:[^\n;&|]{{0,200}}?\ )?(?:-[kmtGS]|-run|--grep)
      | "pattern":
    )[\ =]+(?P<argument>{_ARGUMENT})
    | (?<![\w.-]){_INTERPRETER}(?:\ -)?\ <<-?\ ?["']?(?P<end>\w++)["']?\n
      (?P<script>.*?)(?:^(?P=end)$|\Z)""",
    "msx",
)
# Code puts a file's name in quotes, so a name next to a quote or a slash stays.
_IDENTIFIER = lazy_pattern(r"""(?<![\w./'"-])\w++(?:[\\?]?\.\w++)*+(?![/'"-]|\\["'])""")
_NEVER_A_FILE = lazy_pattern(r"(?<![\w./-])(?:process|import\.meta|Bun|Deno|Rails)\\?\.env\b")
_STRING = lazy_pattern(rf"(?P<shell>sh -\w{{0,3}}c +)?(?:{_QUOTED})", "s")
_ANYTHING = lazy_pattern(r"(?<!\w)\.\*(?!\w)")


def without_expressions(command: str) -> str:
    """Drop the words of a command that only look like the names of files."""
    command = _NEVER_A_FILE.sub("", _EXPRESSION.sub(_without_identifiers, command))
    return _STRING.sub(_without_quoted_wildcards, command)


def _without_identifiers(match: Match[str]) -> str:
    group = "argument" if match["argument"] else "script"
    code = match[group]
    if "$(" in code or "`" in code:
        return match[0]
    quote = code[0] if code.startswith(("'", '"')) else ""
    lead = match.string[match.start() : match.start(group)]
    return lead + quote + _IDENTIFIER.sub("_", code.removeprefix(quote).removesuffix(quote)) + quote


def _without_quoted_wildcards(string: Match[str]) -> str:
    return string[0] if string["shell"] else _ANYTHING.sub("_", string[0])
