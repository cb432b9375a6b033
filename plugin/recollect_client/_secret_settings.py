"""Stricter redaction for settings and constants, where a secret's name alone condemns its value.

In prose and code a plain word after `password:` is seldom the password. In a compose file it is.
"""

import re

from recollect_client._redaction import scrub
from recollect_client._secret_shapes import REDACTED

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r".*(?:password|passwd|passphrase|passcode|secret|token|credential|apikey)s?"
    r"|(?:access|private|secret|signing)?keys?|pass|pwd?|pin|psk|auth|authorization|bearer|creds"
    r"|salts?|pepper|seed|hmac|dsn|webhook|cookie|signature|mnemonic"
)
# TOKEN_TTL and KEY_PREFIX describe a secret without being one.
_ABOUT_A_SECRET = frozenset(
    """age algorithm bits bytes count days enabled expiry field file header hours len length
    lifetime limit minutes ms name path prefix seconds size suffix timeout ttl type""".split()  # noqa: SIM905
)
_NAME = r"(?P<name>[A-Za-z_][\w.-]{0,100})"
_VALUE = r"""(?P<value>"[^"\n]*"|'[^'\n]*'|[^\s"'].*)"""
_BLOCK = r"[|>][+-]?[ \t]*(?:\n(?P=indent)[ \t]+.*)+"
_SETTINGS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"^(?P<indent>[ \t]*){_NAME}:[ \t]+(?P<value>{_BLOCK})",
        rf"""\bname:[ \t]*["']?{_NAME}["']?[ \t]*\n[ \t]*value:[ \t]*{_VALUE}""",
        rf"^[ \t]*(?:ENV|ARG)[ \t]+{_NAME}[ \t]+{_VALUE}",
        rf"<{_NAME}>(?P<value>[^<\n]+)",
        rf"\$\{{{_NAME}:?[-=](?P<value>[^}}\n]+)",
        # These look ahead, so that a harmless setting does not hide the next one on its line.
        rf"""(?<![\w.{{-])-{{0,2}}{_NAME}["']?[ \t]*(?:[?:+]?=(?![=~>])[ \t]*|:(?=[ \t"'])[ \t]*)"""
        r"""(?=(?P<value>"[^"\n]{0,4096}"|'[^'\n]{0,4096}'|[^\s"'][^\n]{0,4096}))""",
    )
]
# A reference, a switch, a permission, a dependency's version or the start of a nested block.
_HARMLESS = re.compile(
    r"""(?ix)["']?(?:
        \$[{(a-z_] | \{\{ | \[redacted\] | [\[{][ \t]*$ | \{[ \t]*version\b | [\^~<>=]+[ ]?\d+[.,"']
      | (?:true|false|null|none|read|write|inherit|\*|v?\d+(?:\.[\dx*]+){1,2}|)["']?,?[ \t]*$
    )"""
)
_ALPHANUMERIC_RUN = re.compile(r"[A-Za-z0-9+]{7,}")
_PLAIN_RUN = re.compile(r"\d{1,11}|[A-Z]{1,20}|[a-z]{0,20}+(?:[A-Z][a-z]{2,20}+)*+")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-")


def names_secret(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _ABOUT_A_SECRET or words[0] in ("max", "min"):
        return False
    return any(map(_SECRET_WORD.fullmatch, words))


def may_be_secret(name: str, value: str) -> bool:
    """Say whether a constant's name, or the shape of its value, suggests a secret."""
    assignment = f"{name} = {value}"
    is_random = not all(map(_PLAIN_RUN.fullmatch, _ALPHANUMERIC_RUN.findall(value)))
    is_secret = names_secret(name) or is_random or _UUID.search(value)
    return bool(is_secret) or scrub(assignment) != assignment


def scrub_settings(text: str) -> str:
    """Scrub a manifest, a CI file or a script, and redact each value that has a secret's name."""
    text = scrub(text)
    for pattern in _SETTINGS:
        kept, position = [], 0
        for setting in pattern.finditer(text):
            start, end = setting.span("value")
            is_secret = names_secret(setting["name"]) and not _HARMLESS.match(setting["value"])
            if is_secret and start >= position:
                # The lines after it keep their numbers.
                kept += [text[position:start], REDACTED, "\n" * setting["value"].count("\n")]
                position = end
        text = "".join([*kept, text[position:]])
    return text
