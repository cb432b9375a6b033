"""Whether a value is a secret, given the name that it goes by."""

from recollect_client._patterns import lazy_pattern
from recollect_client._secret_values import (
    is_hexadecimal,
    is_latin,
    is_named_digest,
    is_placeholder,
    is_random,
    password_strength,
    words_in,
)

# Each is matched at the end of a name's words, joined by underscores.
_PASSWORD = lazy_pattern(
    r"(?:pass(?:word|wd|phrase|code|wort)|(?:\A|_)(?:pass|pwd?|psk)|requirepass|storepass"
    r"|secret(?:_string|_value|_key_base)?|mnemonic|seed_phrase|senha|kennwort)\Z"
)
_TOKEN = lazy_pattern(
    r"(?:tokens?|credentials?|(?:\A|_)(?:auth|pat|creds|secrets|secret_id|key_data)"
    r"|(?:api|access|secret|private|signing|encryption|master|account|auth|license)_?keys?)\Z"
)
_KEY = lazy_pattern(r"(?:key|(?:\A|_)(?:salt|pepper|hmac|sessid|cookie|signer))\Z")
_NOT_SECRET = lazy_pattern(
    r"(?:\A|_)(?:existing|public|pub|publishable|site|cache|idempotency|partition|sort"
    r"|foreign|page|next|continuation|header|is|has|use|show|forgot|invalid)_?"
    r"(?:[a-z]+_)?(?:key|token|secret|password)(?:_token)?\Z|(?:tls|pull)_secret\Z"
)
_ABOUT_SECRETS = lazy_pattern(r"pass|secret|token|key|cred|auth|pwd|contrase", "i")
_ONLY_WORDS = lazy_pattern(r"/?[^\W\d]+(?:[-_ /.,']+[^\W\d]+)*+[.?!:/]?")
_SENTENCE = lazy_pattern(r"[^\W\da-z]\S*(?: \S+)+|.* .*[.?:]")
# A version, a duration, rules for validation, a file, a contract's address, or a GPG key's id.
_NOT_A_VALUE = lazy_pattern(
    r"[~^>=v]*\d+\.\d+[\w.-]* | \d+(?:ms|s|m|h|d) | [a-z]+(?::\w+)?(?:\|[a-z_]+(?::[\w,]+)?)+"
    r"| (?:[\w.-]+/)+[\w.-]+\.[a-z]{2,8} | 0x[\da-fA-F]{40} | [\dA-F]{16} | id=[\w-]+"
    r"| (?i:passwort|kennwort|contraseña|senha|wachtwoord|mot\ de\ passe)",
    "x",
)
_ORDINARY_WORDS = frozenset(
    """none null nil true false undefined string number boolean object required optional missing
    invalid expired incorrect unknown include option argument parameter instead switch inherit
    password secret enabled disabled sensitive hidden yes no""".split()  # noqa: SIM905
)
NONE, KEY, TOKEN, PASSWORD = range(4)


def secrecy_of(name: str) -> int:
    """Return what a name promises: a PASSWORD, a TOKEN, just some KEY, or NONE."""
    joined = "_".join(words_in(name))
    if _NOT_SECRET.search(joined) or name in ("PASS", "PASS:"):  # The latter is a test's result.
        return NONE
    if _PASSWORD.search(joined):
        return PASSWORD
    if _TOKEN.search(joined):
        return TOKEN
    return KEY if _KEY.search(joined) or name.endswith("_SESSION") else NONE


def is_secret(secrecy: int, value: str) -> bool:
    """Judge a literal value. Any word can be a password, and most keys only sort or index."""
    if not (secrecy and value.strip()) or is_placeholder(value):
        return False
    if _NOT_A_VALUE.fullmatch(value):
        return False
    if is_hexadecimal(value) or (" " not in value and is_random(value, 14)):
        return secrecy > KEY or not (value.startswith("/") or is_named_digest(value))
    if secrecy == KEY or value.lower() in _ORDINARY_WORDS:
        return False
    if _ONLY_WORDS.fullmatch(value):
        # As in "postgres-credentials", "same-origin" and "Forgot your password?".
        is_a_name = len(words_in(value)) > 1 and _ABOUT_SECRETS.search(value)
        return secrecy == PASSWORD and not (is_a_name or _SENTENCE.fullmatch(value))
    if secrecy == PASSWORD:
        return is_latin(value) and not _SENTENCE.fullmatch(value) and not value.startswith("/")
    # A parser's tokens are short, and a message about a token has spaces.
    names_one = _ABOUT_SECRETS.search(value) and not password_strength(value)
    return len(value) >= 8 and " " not in value and not names_one
