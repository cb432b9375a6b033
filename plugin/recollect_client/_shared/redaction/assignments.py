"""Find secrets known by the name they are given: `password=…`, `"api_key": "…"`, `--token …`.

The same names fill ordinary code, where the value is an expression or a type. Those stay.
"""

import re
from collections.abc import Iterator
from re import Match

from recollect_client._shared.redaction import values
from recollect_client._shared.redaction.values import Span, is_hexadecimal, is_random
from recollect_client._shared.text import has_cue

_SECRET_NAME = (
    r"pass(?:word|wd|phrase|code|wort)?|pwd?|psk|secret(?:_key_base|_?id|_?string|_?value)?|token"
    r"|credentials?|creds|auth|key(?:[_-]?data)?|pat|mnemonic|salt|sess(?:ion|id)"
)
_NAME_CUES = "pass pw psk secret token cred auth key pat mnemonic salt sess"
_OPERATOR_CUES = "= : --"
_ASSIGNMENT = (
    rf"(?ai)(?P<name>{_SECRET_NAME})"
    r"""(?P<operator>(?:\\{0,15}["']\]?)?(?:: ?&?str(?:ing)?(?= =))?[ \t]{0,40}"""
    r"(?:=>|:=|=(?![=~])|:(?!:))[ \t]{0,40})"
    rf"|(?<![\w-])--(?:[a-z]+[-_.]){{0,3}}(?P<flag>{_SECRET_NAME}) +(?![-=:])"
)
# JSON inside JSON escapes its quotes, so the closing quote must have as many backslashes.
_QUOTED = r"""[br]?(?P<quote>\\{0,15}["'])(?P<value>.{0,4096}?)(?<!\\)(?P=quote)"""
_BARE = r"""(?:\\{0,15}["'])?(?P<value>[^\s"'`\\,;&)}]+)"""
# An environment file or a shell allows nearly any character in a value.
_BARE_IN_ENVIRONMENT = r"""(?:\\{0,15}["'])?(?P<value>[^\s"'`\\]*[^\s"'`\\,;)])"""

# As in `input("Password: ")`, where the quote after the name closes a string.
_AFTER_A_STRING = r"[\s,;)\]}]|\+ ?\w+ ?\+|\.format"
_EXPRESSION = r"""[(&*~]|\.{0,2}/(?![A-Za-z\d+/]{30})|[A-Za-z_][\w.:]{0,80}+[(\[<]|f["']"""
_ATTRIBUTE = r"[A-Za-z_]+\d?(?:(?:\??\.|->|::)[A-Za-z_]\w{0,30})+[!?:\]]?"
_VARIABLE = r"[A-Za-z_]+[.:!?\]]?|(?:\w*(?i:password|token|secret|key)\d|u?int\d+)"
_CAPITALISED_WORDS = r"(?:[A-Z][a-z]+){3,}"
# Read backwards, so that it is matched once. The n of an escaped line break is no part of it.
_NAME_SO_FAR = r"(?:(?![nrt]\\)[\w.-])*"


def find_assigned(text: str) -> Iterator[Span]:
    if not (has_cue(text, _OPERATOR_CUES) and has_cue(text.lower(), _NAME_CUES)):
        return
    position = 0
    for assignment in re.finditer(_ASSIGNMENT, text):
        if assignment.start() >= position and (secret := _secret_value(assignment)):
            yield secret.span("value")
            position = secret.end("value")


def _secret_value(assignment: Match[str]) -> Match[str] | None:
    text, start = assignment.string, assignment.end()
    if quoted := re.compile(_QUOTED).match(text, start):
        return quoted if _is_secret_string(quoted["value"], assignment) else None
    if re.compile(_EXPRESSION).match(text, start):
        return None
    pattern = re.compile(_BARE_IN_ENVIRONMENT if _sets_environment(assignment) else _BARE)
    # Judge by the value's start, so that values which stay cost a bounded time each.
    opening = pattern.match(text, start, start + 200)
    if opening and _is_secret_word(opening, assignment):
        return pattern.match(text, start)
    return None


def _sets_environment(assignment: Match[str]) -> bool:
    return assignment["operator"] == "=" and assignment["name"].isupper()


def _name(assignment: Match[str]) -> str:
    """Return the whole name, of which the pattern has matched only the end."""
    start, end = assignment.span("name" if assignment["name"] else "flag")
    before = re.match(_NAME_SO_FAR, assignment.string[max(0, start - 60) : start][::-1])
    return assignment.string[start - len(before[0] if before else "") : end]


def _repeats_name(value: str, assignment: Match[str]) -> bool:
    """Return whether it is like `token=token`, `password=new_password` or `ID_KEY = id_key`."""
    name = (assignment["name"] or assignment["flag"]).lower()
    return bool(re.fullmatch(_VARIABLE, value)) and f"_{value.lower()}".endswith(f"_{name}")


def _is_secret_string(value: str, assignment: Match[str]) -> bool:
    # In a path or an ARN, a colon with no space after it only separates.
    is_a_step = assignment["operator"] == ":" and assignment.string[assignment.start() - 1] == ":"
    if re.match(_AFTER_A_STRING, value) or is_a_step:
        return False
    name = _name(assignment)
    is_variable = name == "PASS" and "=" in assignment[0]
    return values.is_secret(values.secrecy_of("password" if is_variable else name), value)


def _is_secret_word(bare: Match[str], assignment: Match[str]) -> bool:
    """Return whether a value without quotes is a secret, rather than a variable or a type."""
    value = bare["value"]
    following = bare.string[bare.end() : bare.end() + 1]
    if not _is_secret_string(value, assignment):
        return False
    if re.fullmatch(_ATTRIBUTE, value):
        is_a_lookup = has_cue(value.lower(), f"{_NAME_CUES} env conf sett self")
        return _sets_environment(assignment) and following in ("", "\n") and not is_a_lookup
    if not re.fullmatch(_VARIABLE, value):
        # After a colon, a type or the first word of a description.
        goes_on = assignment["operator"] == ": " and following in (",", " ")
        return len(value) >= 4 and (
            not goes_on
            or bool(values.password_strength(value) or is_hexadecimal(value) or is_random(value))
        )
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
    is_setting = assignment["name"].isupper() or re.fullmatch(_CAPITALISED_WORDS, value)
    is_word = value.isalpha() and len(value) >= 6 and (value.islower() or bool(is_setting))
    return assignment["operator"] == ": " and ends_line and is_word
