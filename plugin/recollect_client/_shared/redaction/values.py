"""Judge whether a value is a secret, by how it looks and by the name that it goes by."""

import re

Span = tuple[int, int]

_REFERENCE = r"""(?x)
    \$[{(] | \$(?:env:)?(?:[A-Z_][A-Z\d_]*+|[a-z_][A-Za-z_]*+\d?+)(?![\w!@#%&*]) | \$\d\Z
  | [{<\[…] | [\#%]\{ | %[(sdv] | %\w+% | __\w+__\Z | @\w+@\Z | @[\w.]+\( | ![a-z]+\Z
  | (?:op|vault|ref\+\w+|file|https?|s3|gs):// | (?:arn|env|file|vault): | ENC[(\[]"""
_INVITATION = r"""(?ix)
    \*\*\* | \.\.\. | … | ••• | (?-i:xxxx|XXXX) | \[redacted\] | \[erased\]
  | (?<![a-z\d])(?:your|insert|paste|replace)(?:[-_ ]|(?-i:[A-Z])[a-z]{2})
  | [-_ ]here\Z | change[-_ ]?(?:me|this) | placeholder | redacted
  | \A(?:dummy|fake|example|sample|todo|tbd)(?![a-z\d])"""
_RUN = r"[A-Za-z0-9]+"
_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_VOWEL = r"(?i)[aeiouy]"
_SHORT_WORDS = frozenset({"As", "At", "By", "Id", "If", "In", "Is", "No", "Of", "On", "Or", "To"})
_LAST_LATIN_LETTER = "\u024f"
_HEXADECIMAL = r"(?i)[0-9a-f]{20,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAMED_DIGEST = r"(?:[a-z]{3,}[-_]){2,8}[0-9a-f-]+"
# Digits that belong to the name of an algorithm, a type, a product or a version.
_TECHNICAL = r"""(?ix)(?-i:(?<![a-z])|(?=[A-Z]))
    (?:sha|md|aes|rsa|[hrep]s|base|utf|u?int|float|[uifx](?=8|16|32|64|509)|win|amd|arm|aarch|ipv?|tls|ssl|http
    |oauth|argon|pbkdf|ed|curve|secp|pkcs|nistp|fido|ec|route|python|py|sqlite|boto|psycopg
    |urllib|jinja|rfc|iso|cve|es|ctr|gcm|chacha|poly|blake|saml|totp|password|net|node|java)
    [-_]?(?:0|1|2|3|4|5|6|8|11|12|16|20|32|53|64|86|128|256|384|509|512|1305|2048|4096|25519)
    (?!\d)
  | (?<![a-z])(?:[sv]\d++(?![a-z])|k[38]s|auth0|i18n|l10n|a11y|e2e|b64
    |log4j|neo4j|2fa|1password|p12|7z)
  | (?-i:(?<=[a-z])(?:[SV]\d++))"""
_NOT_A_PASSWORD = r"""(?x)
    [-/~.\\<\[{(*%&] | !(?:!|\d\W|[a-z]+(?:[A-Z][a-z]+)*\Z)
  | .*(?:\*\*|\.\.|_\*|%[sd]\Z|/.*\#\d)
  | [a-z_\d]+\.[A-Za-z_][\w.]*\Z | [A-Za-z]:\\ | .*(?:://|::|->|[(\[{<|=\\]|[a-z];[A-Z][a-z])
  | .*/.*[/.] | [\w.-]+/[\w.:@-]+\Z
  | [\w.+-]+@[\w-]+(?:\.[\w-]+)*(?:\.[a-z]+|[-:][\w:.-]+|\.\d+)\Z | [a-z\d._-]+@[a-z][a-z\d-]*\Z
  | [\w.-]+\.[a-z][a-z\d]{0,7}(?::\d+)*\Z | .*\d\.\d | [\w.-]+:[\w.:-]+\Z | \d{4}-\d\d
  | \d+[A-Za-z]{0,5}\Z | [A-Z][A-Z\d]*(?:[-_][A-Z\d]+)+\Z
  | [\#@][\w/-]+\Z | 0x | .*['\u2019]s\Z | [A-Za-z]+&lt;.+&gt\Z | https?%3A%2F%2F[\w.-]+\Z"""
_SYMBOL = r"[!@#$%&*](?!\Z)|[@#$%&*]\Z|\A(?=.*[a-z])(?=.*[A-Z]).*[\^+?;~]."
_SYMBOL_AMONG_LETTERS = r"[A-Za-z][!@#$&]"
_LEET = r"[A-Za-z][013457][a-z]"
_YEAR_OR_NUMBER = r"[^\W\d]{3}[-_.]?\d{2,6}(?!\d)|[^\W\d]{4}[-_.]?\d"

# Each is matched at the end of a name's words, joined by underscores.
_PASSWORD = (
    r"(?:pass(?:word|wd|phrase|code|wort)|(?:\A|_)(?:pass|pwd?|psk)|requirepass|storepass"
    r"|secret(?:_string|_value|_key_base)?|mnemonic|seed_phrase|senha|kennwort)\Z"
)
_TOKEN = (
    r"(?:tokens?|credentials?|(?:\A|_)(?:auth|pat|creds|secrets|secret_id|key_data)"
    r"|(?:api|access|secret|private|signing|encryption|master|account|auth|license)_?keys?)\Z"
)
_KEY = r"(?:key|(?:\A|_)(?:salt|pepper|hmac|sessid|cookie|signer))\Z"
_NOT_SECRET = (
    r"(?:\A|_)(?:existing|public|pub|publishable|site|cache|idempotency|partition|sort"
    r"|foreign|page|next|continuation|header|is|has|use|show|forgot|invalid)_?"
    r"(?:[a-z]+_)?(?:key|token|secret|password)(?:_token)?\Z|(?:tls|pull)_secret\Z"
)
_ABOUT_SECRETS = r"(?i)pass|secret|token|key|cred|auth|pwd|contrase"
_ONLY_WORDS = r"/?[^\W\d]+(?:[-_ /.,']+[^\W\d]+)*+[.?!:/]?"
_SENTENCE = r"[^\W\da-z]\S*(?: \S+)+|.* .*[.?:]"
# A version, a duration, rules for validation, a file, a contract's address, or a GPG key's id.
_NOT_A_VALUE = (
    r"(?x)[~^>=v]*\d+\.\d+[\w.-]* | \d+(?:ms|s|m|h|d) | [a-z]+(?::\w+)?(?:\|[a-z_]+(?::[\w,]+)?)+"
    r"| (?:[\w.-]+/)+[\w.-]+\.[a-z]{2,8} | 0x[\da-fA-F]{40} | [\dA-F]{16} | id=[\w-]+"
    r"| [A-Za-z]:(?:\\+[\w.-]+)+\.[a-z]{2,8}"
    r"| (?i:passwort|kennwort|contraseña|senha|wachtwoord|mot\ de\ passe)"
)
_ORDINARY_WORDS = frozenset(
    """none null nil true false undefined string number boolean object required optional missing
    invalid expired incorrect unknown include option argument parameter instead switch inherit
    password secret enabled disabled sensitive hidden yes no""".split()  # noqa: SIM905
)
NONE, KEY, TOKEN, PASSWORD = range(4)


def words_in(name: str) -> list[str]:
    """Split a name in any case style into lower-case words."""
    return [word.lower() for word in re.findall(_WORD, name)]


def is_latin(text: str) -> bool:
    return max(text) <= _LAST_LATIN_LETTER


def is_placeholder(value: str) -> bool:
    """Say whether a value refers to a secret, or invites the reader to put one there."""
    return bool(re.match(_REFERENCE, value) or re.search(_INVITATION, value))


def is_hexadecimal(value: str) -> bool:
    """Say whether it is a long hexadecimal number or a UUID, which a digest or an id is too."""
    return bool(re.fullmatch(_HEXADECIMAL, value)) and not value.isdigit()


def is_named_digest(value: str) -> bool:
    """Say whether it is words and then a digest, as the names of caches and containers are."""
    return bool(re.fullmatch(_NAMED_DIGEST, value))


def is_random(value: str, least: int = 16) -> bool:
    """Say whether at least `least` of its letters and digits make up no words."""
    return sum(len(run) for run in re.findall(_RUN, value[:400]) if _is_random_run(run)) >= least


def _is_random_run(run: str) -> bool:
    """Return whether a run of letters and digits is random.

    Words are long pieces with vowels. Random text changes its kind every few characters.
    """
    is_a_short_word = len(run) < 12 and run.isalpha() and run[1:].islower()
    if len(run) < 5 or is_a_short_word or run.isdigit() or "bcdefg" in run.lower():
        return False
    pieces = re.findall(_PIECE, re.sub(_TECHNICAL, "", run) if len(run) < 32 else run)
    if len(pieces) < 3:
        letters = max(pieces, key=len, default="")
        return len(letters) >= 12 and len(re.findall(_VOWEL, letters)) < len(letters) / 4
    in_words = sum(len(p) for p in pieces if _is_a_word(p))
    if run.islower() or run.isupper():
        return sum(map(str.isdigit, pieces)) >= 2 and in_words < 0.8 * len(run)
    return in_words < 0.62 * len(run) and len(pieces) > len(run) / 4.2


def _is_a_word(piece: str) -> bool:
    if len(piece) < 3:
        return piece in _SHORT_WORDS
    return piece[1:].islower() and len(re.findall(_VOWEL, piece)) >= len(piece) / 6


def password_strength(word: str) -> int:
    """Return 0 for a word, name or number, 1 if it may be a password, and 2 if it surely is."""
    if not 6 <= len(word) <= 64 or not is_latin(word):
        return 0
    if re.match(_NOT_A_PASSWORD, word) or is_placeholder(word):
        return 0
    rest = re.sub(_TECHNICAL, "", word)
    has_digit, letters = any(map(str.isdigit, rest)), sum(map(str.isalpha, rest))
    is_mixed = rest.lower() != rest != rest.upper()
    if letters < 3 or re.fullmatch(_HEXADECIMAL, word.ljust(20, "0")):
        return 0
    if re.search(_SYMBOL, rest) or (rest.endswith("!") and has_digit):
        return 2 if has_digit or (is_mixed and re.search(_SYMBOL_AMONG_LETTERS, rest)) else 0
    if not has_digit or (len(word) > 22 and not is_random(word)):
        return 0
    if is_mixed:
        is_marked = re.search(_LEET, rest) or re.search(_YEAR_OR_NUMBER, rest) or is_random(word, 8)
        return 2 if is_marked and len(word) >= 8 else 1
    return 1


def secrecy_of(name: str) -> int:
    """Return what a name promises: a PASSWORD, a TOKEN, just some KEY, or NONE."""
    joined = "_".join(words_in(name))
    # PASS by itself is a test's result.
    if re.search(_NOT_SECRET, joined) or name in ("PASS", "PASS:"):
        return NONE
    if re.search(_PASSWORD, joined):
        return PASSWORD
    if re.search(_TOKEN, joined):
        return TOKEN
    return KEY if re.search(_KEY, joined) or name.endswith("_SESSION") else NONE


def is_secret(secrecy: int, value: str) -> bool:
    """Judge a literal value, given its name's `secrecy`. Most plain keys only sort or index."""
    if not (secrecy and value.strip()) or is_placeholder(value):
        return False
    if re.fullmatch(_NOT_A_VALUE, value):
        return False
    if is_hexadecimal(value) or (" " not in value and is_random(value, 14)):
        return secrecy > KEY or not (value.startswith("/") or is_named_digest(value))
    if secrecy == KEY or value.lower() in _ORDINARY_WORDS:
        return False
    if re.fullmatch(_ONLY_WORDS, value):
        # Any word can be a password, unlike a name or a sentence:
        # "postgres-credentials", "same-origin" and "Forgot your password?".
        is_a_name = len(words_in(value)) > 1 and re.search(_ABOUT_SECRETS, value)
        return secrecy == PASSWORD and not (is_a_name or re.fullmatch(_SENTENCE, value))
    if secrecy == PASSWORD:
        return is_latin(value) and not re.fullmatch(_SENTENCE, value) and not value.startswith("/")
    # A parser's tokens are short, and a message about a token has spaces.
    names_one = re.search(_ABOUT_SECRETS, value) and not password_strength(value)
    return len(value) >= 8 and " " not in value and not names_one
