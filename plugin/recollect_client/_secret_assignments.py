"""Secrets known by the name they are given: `password=…`, `"api_key": "…"`, `--token …`.

The same names fill ordinary code, where the value is an expression or a type. Those stay.
"""

from recollect_client._patterns import has_cue, lazy_pattern
from recollect_client._secret_shapes import REDACTED
from recollect_client._typing import Match

_SECRET_NAME = (
    r"pass(?:word|wd|phrase)|(?<=[_;])pwd|(?<=_)pass|secret(?:_key_base)?|token|credentials?"
    r"|(?<=_)auth|(?:api|access|secret|private|signing|encryption|master|account|auth)[_-]?key"
    r"|(?<=[\w-])(?<!public.)(?<!public)(?<!cache.)(?<!cache)(?<!idempotency.)key"
)
_NAME_CUES = "pass pwd secret token credential auth key"
_OPERATOR_CUES = "= : --"
_ASSIGNMENT = lazy_pattern(
    rf"(?P<name>{_SECRET_NAME})"
    r"""(?P<operator>(?:\\{0,15}["']\]?)?(?:: ?str(?:ing)?(?= =))?[ \t]{0,40}"""
    r"(?:=>|:=|=(?![=~])|:(?!:))[ \t]{0,40})"
    rf"|(?<![\w-])--(?:[a-z]+-){{0,3}}(?P<flag>{_SECRET_NAME}) +(?![-=:])",
    "ai",
)
# JSON inside JSON escapes its quotes, so the closing quote must have as many backslashes.
_QUOTED = lazy_pattern(
    r"""[br]?(?P<quote>\\{0,15}["'])(?P<value>.{0,4096}?)(?<!\\)(?P=quote)""",
)
_BARE = lazy_pattern(r"""(?:\\{0,15}["'])?(?P<value>[^\s"'`\\,;&)}]+)""")
# An environment file or a shell allows nearly any character in a value.
_BARE_IN_ENVIRONMENT = lazy_pattern(r"""(?:\\{0,15}["'])?(?P<value>[^\s"'`\\]*[^\s"'`\\,;)])""")

_PLACEHOLDER = lazy_pattern(r"\$[{(A-Za-z_]|[{<\[…]|%[(s]|\*\*\*|\.\.\.")
# As in `input("Password: ")`, where the quote after the name closes a string.
_AFTER_A_STRING = lazy_pattern(r"[\s,;)\]}]|\+ ?\w+ ?\+|\.format")
_EXPRESSION = lazy_pattern(r"""[(&*/~]|\.\.?/|[A-Za-z_][\w.:]{0,80}+[(\[<]|f["']""")
_ATTRIBUTE = lazy_pattern(r"[A-Za-z_]+\d?(?:(?:\??\.|->|::)[A-Za-z_]\w{0,30})+[!?:\]]?")
_VARIABLE = lazy_pattern(r"[A-Za-z_]+[.:!?\]]?|(?:\w*(?:password|token|secret|key)\d|u?int\d+)")
_KEY_ALPHABET = lazy_pattern(r"[\w+/=-]{16,}", "a")
_LONG_RUN = lazy_pattern(r"[A-Za-z0-9]{8,}")
_WORDS = lazy_pattern(r"[a-z]{0,20}+(?:[A-Z][a-z]{1,20}+)*+[A-Z]{0,20}+\d{0,14}")
_ORDINARY_WORDS = frozenset(
    {"none", "null", "nil", "true", "false", "undefined", "string", "number", "boolean", "object"}
    | {"required", "optional", "missing", "invalid", "expired", "incorrect", "unknown", "include"}
    | {"option", "argument", "parameter", "instead", "switch", "inherit", "password", "secret"}
)


def redact_assignments(text: str) -> str:
    if not (has_cue(text, _OPERATOR_CUES) and has_cue(text.lower(), _NAME_CUES)):
        return text
    kept: list[str] = []
    position = 0
    for assignment in _ASSIGNMENT.finditer(text):
        if assignment.start() >= position and (secret := _secret_value(assignment)):
            kept += [text[position : secret.start("value")], REDACTED]
            position = secret.end("value")
    return "".join([*kept, text[position:]])


def _secret_value(assignment: Match[str]) -> Match[str] | None:
    text, start = assignment.string, assignment.end()
    if quoted := _QUOTED.match(text, start):
        return quoted if _is_secret_string(quoted["value"], assignment) else None
    if _EXPRESSION.match(text, start):
        return None
    pattern = _BARE_IN_ENVIRONMENT if _sets_environment(assignment) else _BARE
    # Judge by the value's start, so that values which stay cost a bounded time each.
    opening = pattern.match(text, start, start + 200)
    if opening and _is_secret_word(opening, assignment):
        return pattern.match(text, start)
    return None


def _sets_environment(assignment: Match[str]) -> bool:
    return assignment["operator"] == "=" and assignment["name"].isupper()


def _name(assignment: Match[str]) -> str:
    return (assignment["name"] or assignment["flag"]).lower()


def _repeats_name(value: str, assignment: Match[str]) -> bool:
    """As in `token=token`, `password=new_password` and `ID_TOKEN = "id_token"`."""
    name = _name(assignment)
    return bool(_VARIABLE.fullmatch(value)) and f"_{value.lower()}".endswith(f"_{name}")


def _is_secret_string(value: str, assignment: Match[str]) -> bool:
    if _PLACEHOLDER.match(value) or _AFTER_A_STRING.match(value):
        return False
    if value.lower() in _ORDINARY_WORDS:
        return False
    if _name(assignment) == "key":
        # Most keys sort or index something, so here only the value can tell.
        return _looks_random(value)
    if _name(assignment).startswith(("pass", "pwd", "secret")):
        return bool(value)
    # A parser's tokens are short, and a message about a token has spaces.
    return len(value) >= 8 and " " not in value and not _repeats_name(value, assignment)


def _looks_random(value: str) -> bool:
    runs = _LONG_RUN.findall(value) if _KEY_ALPHABET.fullmatch(value) else []
    return not all(map(_WORDS.fullmatch, runs))


def _is_secret_word(bare: Match[str], assignment: Match[str]) -> bool:
    value = bare["value"]
    if not _is_secret_string(value, assignment) or _ATTRIBUTE.fullmatch(value):
        return False
    following = bare.string[bare.end() : bare.end() + 1]
    if not _VARIABLE.fullmatch(value):
        return len(value) >= 4
    if len(value) >= 32 and "_" not in value:
        return True
    # A plain word is a variable or prose, unless it stands where only settings put one.
    if assignment["flag"]:
        return len(value) >= 6
    if _sets_environment(assignment):
        return following not in (",", ")")
    if assignment["operator"] == "=":
        return following not in (",", ")") and not _repeats_name(value, assignment)
    ends_line = following in ("", "\r", "\n", "\\")
    is_word = value.isalpha() and value.islower() and len(value) >= 6
    return assignment["operator"] == ": " and ends_line and is_word
