"""Keep secrets, private text and Recollect's own output out of what is stored.

`scrub` is the entry point, and `redact` runs this package's four finders in turn. Their patterns
are strings that `re` compiles on first use: compiling all would add 30 ms to every hook. Repetition
is possessive or bounded wherever a match can fail after it, so that matching stays linear.
"""

import re
from collections.abc import Iterable

from recollect_client._shared.redaction.assignments import find_assigned
from recollect_client._shared.redaction.neighbours import find_unmarked
from recollect_client._shared.redaction.pairs import find_paired
from recollect_client._shared.redaction.shapes import REDACTED, redact_private_keys, redact_shapes
from recollect_client._shared.redaction.values import Span, words_in
from recollect_client._shared.text import clean_text, clip, has_cue, join_ends

# Stands in for text that a credential file may have supplied.
WITHHELD = "[withheld: credential file]"

# What Recollect tells an agent comes in one of these, so that it is never captured again.
OWN_TAGS = "recollect-(?:memory|notice|instructions|skills|peers|checkpoint)"

_HIDING_TAG = (
    rf"(?ai)<(?P<closing>\\?/)?(?P<name>private|{OWN_TAGS})"
    r"(?:\s[^<>]{0,1000})?(?<!/)>"
)

_ESCAPE = r"""(?<!\\)\\++[nrt"]"""
_ESCAPED = {"n": "\n", "r": " ", "t": "\t", '"': '"'}
_MOST_PASSES = 3

# Of a huge text, this much beyond each kept end is redacted with it.
_WINDOW_MARGIN = 40_000
# A secret that the window's edge splits is not recognised, so the edge is thrown away.
_WINDOW_EDGE = 8_000

_CREDENTIAL_FOLDERS = frozenset({".ssh", ".aws", ".gnupg", ".azure", ".kube", ".password-store"})
_CREDENTIAL_FILE = r"""(?x)(?:^|/)(?:
    \.env(?:rc|[._-][^/]*)? | [^/]+\.env | \.dev\.vars
  | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf | \.htpasswd | \.s3cfg | \.boto
  | \.git-credentials | \.vault-token | \.dockercfg | \.docker/config\.json | gh/hosts\.yml
  | id_(?:rsa|dsa|ecdsa|ed25519)(?:_[^/.]*)? | kubeconfig | etc/shadow
  | [^/]+\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate|token)
  | (?:[^/]*[._-])?(?:credentials|secrets?)\.(?:json|ya?ml|toml|ini|txt|properties)
  | \.[a-z_]+_history
  | \.credentials | \.secrets? | \.cargo/credentials | \.gem/credentials | \.codex/auth\.json
  | (?:service[_-]?account|client_secret)[^/]*\.json
)\Z"""
# Case matters here, because SECRET_KEY is a setting.
_OWN_CREDENTIAL_FILE = r"""(?x)(?:^|/)(?:
    secret_key | first-password\.json
  | client/(?:credentials|tokens)/(?:[0-9a-f]{24}|[0-9a-f]*[*?])[^/]*
)\Z"""
# A folder of this name holds either secrets or the code that handles them.
_IN_SECRETS_FOLDER = r"(?:^|/)\.?secrets/(?:[^/]+/)?[^/]+\Z"
_CODE_OR_PROSE = (
    r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|exs?|[ch](?:pp)?|tf|html|md|rst|\.\.)\Z"
)
_TEMPLATE_SUFFIXES = (".example", ".sample", ".template", ".dist", ".defaults", "example.env")

_SECRET_WORD = (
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
_SETTINGS = (
    rf"^(?P<indent>[ \t]*){_NAME}:[ \t]+(?P<value>{_BLOCK})",
    rf"""\bname:[ \t]*["']?{_NAME}["']?[ \t]*\n[ \t]*value:[ \t]*{_VALUE}""",
    rf"^[ \t]*(?:ENV|ARG)[ \t]+{_NAME}[ \t]+{_VALUE}",
    rf"<{_NAME}>(?P<value>[^<\n]+)",
    rf"\$\{{{_NAME}:?[-=](?P<value>[^}}\n]+)",
    # These look ahead, so that a harmless setting does not hide the next one on its line.
    rf"""(?<![\w.{{-])-{{0,2}}{_NAME}["']?[ \t]*(?:[?:+]?=(?![=~>])[ \t]*|:(?=[ \t"'])[ \t]*)"""
    r"""(?=(?P<value>"[^"\n]{0,4096}"|'[^'\n]{0,4096}'|[^\s"'][^\n]{0,4096}))""",
)
# A reference, a switch, a permission, a dependency's version or the start of a nested block.
_HARMLESS = r"""(?ix)["']?(?:
    \$[{(a-z_] | \{\{ | \[redacted\] | [\[{][ \t]*$ | \{[ \t]*version\b | [\^~<>=]+[ ]?\d+[.,"']
  | (?:true|false|null|none|read|write|inherit|\*|v?\d+(?:\.[\dx*]+){1,2}|)["']?,?[ \t]*$
)"""
_LONG_RUN = r"[A-Za-z0-9+]{7,}"
_PLAIN_RUN = r"\d{1,11}|[A-Z]{1,20}|[a-z]{0,20}+(?:[A-Z][a-z]{2,20}+)*+"
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-"


def scrub(text: str) -> str:
    """Make text fit to store: valid characters, nothing private and no secrets."""
    return redact(strip_private(clean_text(text)))


def scrub_and_clip(text: str, limit: int) -> str:
    """Scrub, then clip, without spending time on the middle of a huge text."""
    window = limit // 2 + _WINDOW_MARGIN
    # Tags and key blocks can open anywhere and reach far, so these two passes read everything.
    text = redact_private_keys(strip_private(text))
    if len(text) <= 2 * window:
        return clip(redact(clean_text(text)), limit)
    head = redact(clean_text(text[:window]))[:-_WINDOW_EDGE]
    tail = redact(clean_text(text[-window:]))[_WINDOW_EDGE:]
    return join_ends(head, tail, length=len(text), limit=limit)


def redact(text: str) -> str:
    """Replace each secret with `[redacted]`, and leave prose and ordinary code as they are."""
    text = redact_shapes(text)
    text = _without_spans(text, find_paired(_unescaped(text)))
    text = _without_spans(text, find_assigned(text))
    # A shorter text brings other values within reach of a name.
    for _ in range(_MOST_PASSES):
        if not (spans := list(find_unmarked(_unescaped(text)))):
            break
        text = _without_spans(text, spans)
    return text


def _unescaped(text: str) -> str:
    """Return the text with JSON's escapes as what they stand for, and every position the same."""
    plain = re.sub(_ESCAPE, lambda found: _ESCAPED[found[0][-1]].rjust(len(found[0])), text)
    return plain.replace("\r", " ")


def _without_spans(text: str, spans: Iterable[Span]) -> str:
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*kept, text[position:]])


def strip_private(text: str) -> str:
    """Remove `<private>` text and Recollect's own output. An unclosed tag hides all the rest."""
    if not has_cue(text.lower(), "<private <recollect-"):
        return text
    kept: list[str] = []
    depths: dict[str, int] = {}
    position = 0
    for tag in re.finditer(_HIDING_TAG, text):
        name = tag["name"].lower()
        if not tag["closing"]:
            if not depths:
                kept.append(text[position : tag.start()])
            depths[name] = depths.get(name, 0) + 1
        elif name in depths:
            depths[name] -= 1
            if not depths[name]:
                del depths[name]
            position = tag.end()
    if not depths:
        kept.append(text[position:])
    return "".join(kept)


def is_credential_path(path: str) -> bool:
    """Say whether a file's name or folder marks it as holding credentials."""
    path = path.replace("\\", "/")
    if re.search(_OWN_CREDENTIAL_FILE, path):
        return True
    path = path.lower()
    if not _CREDENTIAL_FOLDERS.isdisjoint(path.split("/")):
        return True
    if path.endswith(_TEMPLATE_SUFFIXES):
        return False
    is_among_secrets = re.search(_IN_SECRETS_FOLDER, path) and not re.search(_CODE_OR_PROSE, path)
    return bool(is_among_secrets or re.search(_CREDENTIAL_FILE, path))


def may_be_secret(name: str, value: str) -> bool:
    """Say whether a constant's name, or the shape of its value, suggests a secret."""
    assignment = f"{name} = {value}"
    is_random = not all(re.fullmatch(_PLAIN_RUN, run) for run in re.findall(_LONG_RUN, value))
    is_secret = _names_secret(name) or is_random or re.search(_UUID, value)
    return bool(is_secret) or scrub(assignment) != assignment


def scrub_settings(text: str) -> str:
    """Scrub a manifest, a CI file or a script, and redact each value that has a secret's name.

    In prose a plain word after `password:` is seldom the password. In a compose file it is.
    """
    text = scrub(text)
    for pattern in _SETTINGS:
        kept, position = [], 0
        for setting in re.finditer(pattern, text, re.M):
            start, end = setting.span("value")
            is_secret = _names_secret(setting["name"]) and not re.match(_HARMLESS, setting["value"])
            if is_secret and start >= position:
                # The lines after it keep their numbers.
                kept += [text[position:start], REDACTED, "\n" * setting["value"].count("\n")]
                position = end
        text = "".join([*kept, text[position:]])
    return text


def _names_secret(name: str) -> bool:
    words = words_in(name)
    if not words or words[-1] in _ABOUT_A_SECRET or words[0] in ("max", "min"):
        return False
    return any(re.fullmatch(_SECRET_WORD, word) for word in words)
