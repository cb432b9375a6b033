"""What a value looks like by itself: a placeholder, a random string, or a password."""

from recollect_client._patterns import lazy_pattern

_REFERENCE = lazy_pattern(
    r"""\$[{(] | \$(?:env:)?(?:[A-Z_][A-Z\d_]*+|[a-z_][A-Za-z_]*+\d?+)(?![\w!@#%&*]) | \$\d\Z
      | [{<\[…] | [\#%]\{ | %[(sdv] | %\w+% | __\w+__\Z | @\w+@\Z | @[\w.]+\( | ![a-z]+\Z
      | (?:op|vault|ref\+\w+|file|https?|s3|gs):// | (?:arn|env|file|vault): | ENC[(\[]""",
    "x",
)
_INVITATION = lazy_pattern(
    r"""\*\*\* | \.\.\. | … | ••• | (?-i:xxxx|XXXX) | \[redacted\] | \[erased\]
      | (?<![a-z\d])(?:your|insert|paste|replace)(?:[-_ ]|(?-i:[A-Z])[a-z]{2})
      | [-_ ]here\Z | change[-_ ]?(?:me|this) | placeholder | redacted
      | \A(?:dummy|fake|example|sample|todo|tbd)(?![a-z\d])""",
    "xi",
)
_RUN = lazy_pattern(r"[A-Za-z0-9]+")
_PIECE = lazy_pattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = lazy_pattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_VOWEL = lazy_pattern(r"[aeiouy]", "i")
_SHORT_WORDS = frozenset({"As", "At", "By", "Id", "If", "In", "Is", "No", "Of", "On", "Or", "To"})
_LAST_LATIN_LETTER = "\u024f"
_HEXADECIMAL = lazy_pattern(r"[0-9a-f]{20,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "i")
_NAMED_DIGEST = lazy_pattern(r"(?:[a-z]{3,}[-_]){2,8}[0-9a-f-]+")
# Digits that belong to the name of an algorithm, a type, a product or a version.
_TECHNICAL = lazy_pattern(
    r"""(?-i:(?<![a-z])|(?=[A-Z]))
        (?:sha|md|aes|rsa|[hrep]s|base|utf|u?int|float|[uifx](?=8|16|32|64|509)|win|amd|arm|aarch|ipv?|tls|ssl|http
        |oauth|argon|pbkdf|ed|curve|secp|pkcs|nistp|fido|ec|route|python|py|sqlite|boto|psycopg
        |urllib|jinja|rfc|iso|cve|es|ctr|gcm|chacha|poly|blake|saml|totp|password|net|node|java)
        [-_]?(?:0|1|2|3|4|5|6|8|11|12|16|20|32|53|64|86|128|256|384|509|512|1305|2048|4096|25519)
        (?!\d)
      | (?<![a-z])(?:[sv]\d++(?![a-z])|k[38]s|auth0|i18n|l10n|a11y|e2e|b64
        |log4j|neo4j|2fa|1password|p12|7z)
      | (?-i:(?<=[a-z])(?:[SV]\d++))""",
    "xi",
)
_NOT_A_PASSWORD = lazy_pattern(
    r"""[-/~.\\<\[{(*%&] | !(?:!|\d\W|[a-z]+(?:[A-Z][a-z]+)*\Z)
      | .*(?:\*\*|\.\.|_\*|%[sd]\Z|/.*\#\d)
      | [a-z_\d]+\.[A-Za-z_][\w.]*\Z | [A-Za-z]:\\ | .*(?:://|::|->|[(\[{<|=\\]|[a-z];[A-Z][a-z])
      | .*/.*[/.] | [\w.-]+/[\w.:@-]+\Z
      | [\w.+-]+@[\w-]+(?:\.[\w-]+)*(?:\.[a-z]+|[-:][\w:.-]+|\.\d+)\Z | [a-z\d._-]+@[a-z][a-z\d-]*\Z
      | [\w.-]+\.[a-z][a-z\d]{0,7}(?::\d+)*\Z | .*\d\.\d | [\w.-]+:[\w.:-]+\Z | \d{4}-\d\d
      | \d+[A-Za-z]{0,5}\Z | [A-Z][A-Z\d]*(?:[-_][A-Z\d]+)+\Z
      | [\#@][\w/-]+\Z | 0x | .*['\u2019]s\Z""",
    "x",
)
_SYMBOL = lazy_pattern(r"[!@#$%&*](?!\Z)|[@#$%&*]\Z|\A(?=.*[a-z])(?=.*[A-Z]).*[\^+?;~].")
_SYMBOL_AMONG_LETTERS = lazy_pattern(r"[A-Za-z][!@#$&]")
_LEET = lazy_pattern(r"[A-Za-z][013457][a-z]")
_YEAR_OR_NUMBER = lazy_pattern(r"[^\W\d]{3}[-_.]?\d{2,6}(?!\d)|[^\W\d]{4}[-_.]?\d")


def words_in(name: str) -> list[str]:
    """Split a name in any case style into lower-case words."""
    return [word.lower() for word in _WORD.findall(name)]


def is_latin(text: str) -> bool:
    return max(text) <= _LAST_LATIN_LETTER


def is_placeholder(value: str) -> bool:
    """Say whether a value refers to a secret, or invites the reader to put one there."""
    return bool(_REFERENCE.match(value) or _INVITATION.search(value))


def is_hexadecimal(value: str) -> bool:
    """Say whether it is a long hexadecimal number or a UUID, which a digest or an id is too."""
    return bool(_HEXADECIMAL.fullmatch(value)) and not value.isdigit()


def is_named_digest(value: str) -> bool:
    """Say whether it is words and then a digest, as the names of caches and containers are."""
    return bool(_NAMED_DIGEST.fullmatch(value))


def is_random(value: str, least: int = 16) -> bool:
    """Say whether at least `least` of its letters and digits make up no words."""
    return sum(len(run) for run in _RUN.findall(value[:400]) if _is_random_run(run)) >= least


def _is_random_run(run: str) -> bool:
    """Words are long pieces with vowels. Random text changes its kind every few characters."""
    is_a_short_word = len(run) < 12 and run.isalpha() and run[1:].islower()
    if len(run) < 5 or is_a_short_word or run.isdigit() or "bcdefg" in run.lower():
        return False
    pieces = _PIECE.findall(_TECHNICAL.sub("", run) if len(run) < 32 else run)
    if len(pieces) < 3:
        letters = max(pieces, key=len, default="")
        return len(letters) >= 12 and len(_VOWEL.findall(letters)) < len(letters) / 4
    in_words = sum(len(p) for p in pieces if _is_a_word(p))
    if run.islower() or run.isupper():
        return sum(map(str.isdigit, pieces)) >= 2 and in_words < 0.8 * len(run)
    return in_words < 0.62 * len(run) and len(pieces) > len(run) / 4.2


def _is_a_word(piece: str) -> bool:
    if len(piece) < 3:
        return piece in _SHORT_WORDS
    return piece[1:].islower() and len(_VOWEL.findall(piece)) >= len(piece) / 6


def password_strength(word: str) -> int:
    """Return 0 for a word, name or number, 1 if it may be a password, and 2 if it surely is."""
    if not 6 <= len(word) <= 64 or not is_latin(word):
        return 0
    if _NOT_A_PASSWORD.match(word) or is_placeholder(word):
        return 0
    rest = _TECHNICAL.sub("", word)
    has_digit, letters = any(map(str.isdigit, rest)), sum(map(str.isalpha, rest))
    is_mixed = rest.lower() != rest != rest.upper()
    if letters < 3 or _HEXADECIMAL.fullmatch(word.ljust(20, "0")):
        return 0
    if _SYMBOL.search(rest) or (rest.endswith("!") and has_digit):
        return 2 if has_digit or (is_mixed and _SYMBOL_AMONG_LETTERS.search(rest)) else 0
    if not has_digit or (len(word) > 22 and not is_random(word)):
        return 0
    if is_mixed:
        is_marked = _LEET.search(rest) or _YEAR_OR_NUMBER.search(rest) or is_random(word, 8)
        return 2 if is_marked and len(word) >= 8 else 1
    return 1
