"""Keep secrets, private text and Recollect's own output out of what is stored."""

from recollect_client._patterns import has_cue, lazy_pattern
from recollect_client._secret_assignments import redact_assignments
from recollect_client._secret_neighbours import find_unmarked
from recollect_client._secret_pairs import find_paired
from recollect_client._secret_shapes import REDACTED, redact_private_keys, redact_shapes
from recollect_client._text import clean_text, clip, join_ends

# Stands in for text that a credential file may have supplied.
WITHHELD = "[withheld: credential file]"

# What Recollect tells an agent comes in one of these, so that it is never captured again.
OWN_TAGS = "recollect-(?:memory|notice|instructions|skills|peers|checkpoint)"

_HIDING_TAG = lazy_pattern(
    rf"<(?P<closing>\\?/)?(?P<name>private|{OWN_TAGS})"
    r"(?:\s[^<>]{0,1000})?(?<!/)>",
    "ai",
)

_ESCAPE = lazy_pattern(r"""(?<!\\)\\++[nrt"]""")
_ESCAPED = {"n": "\n", "r": " ", "t": "\t", '"': '"'}
_MOST_PASSES = 3

# Of a huge text, this much beyond each kept end is redacted with it.
_WINDOW_MARGIN = 40_000
# A secret that the window's edge splits is not recognised, so the edge is thrown away.
_WINDOW_EDGE = 8_000

_CREDENTIAL_FOLDERS = frozenset({".ssh", ".aws", ".gnupg", ".azure", ".kube", ".password-store"})
_CREDENTIAL_FILE = lazy_pattern(
    r"""(?:^|/)(?:
        \.env(?:rc|[._-][^/]*)? | [^/]+\.env | \.dev\.vars
      | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf | \.htpasswd | \.s3cfg | \.boto
      | \.git-credentials | \.vault-token | \.dockercfg | \.docker/config\.json | gh/hosts\.yml
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:_[^/.]*)? | kubeconfig | etc/shadow
      | [^/]+\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate|token)
      | (?:[^/]*[._-])?(?:credentials|secrets?)\.(?:json|ya?ml|toml|ini|txt|properties)
      | \.[a-z_]+_history
      | \.credentials | \.secrets? | \.cargo/credentials | \.gem/credentials | \.codex/auth\.json
      | (?:service[_-]?account|client_secret)[^/]*\.json
    )\Z""",
    "x",
)
# Case matters here, because SECRET_KEY is a setting.
_OWN_CREDENTIAL_FILE = lazy_pattern(
    r"""(?:^|/)(?:
        secret_key | first-password\.json
      | client/(?:credentials|tokens)/(?:[0-9a-f]{24}|[0-9a-f]*[*?])[^/]*
    )\Z""",
    "x",
)
# A folder of this name holds either secrets or the code that handles them.
_IN_SECRETS_FOLDER = lazy_pattern(r"(?:^|/)\.?secrets/(?:[^/]+/)?[^/]+\Z")
_CODE_OR_PROSE = lazy_pattern(
    r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|exs?|[ch](?:pp)?|tf|html|md|rst|\.\.)\Z"
)
_TEMPLATE_SUFFIXES = (".example", ".sample", ".template", ".dist", ".defaults", "example.env")


def redact(text: str) -> str:
    """Replace each secret with `[redacted]`, and leave prose and ordinary code as they are."""
    text = redact_shapes(text)
    text = redact_assignments(_without_spans(text, sorted(find_paired(_unescaped(text)))))
    # A shorter text brings other values within reach of a name.
    for _ in range(_MOST_PASSES):
        if not (spans := sorted(find_unmarked(_unescaped(text)))):
            break
        text = _without_spans(text, spans)
    return text


def _unescaped(text: str) -> str:
    """Return the text with JSON's escapes as what they stand for, and every position the same."""
    if "\\" not in text:
        return text.replace("\r", " ")
    plain = _ESCAPE.sub(lambda found: _ESCAPED[found[0][-1]].rjust(len(found[0])), text)
    return plain.replace("\r", " ")


def _without_spans(text: str, spans: list[tuple[int, int]]) -> str:
    kept, position = [], 0
    for start, end in spans:
        if start >= position:
            kept += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*kept, text[position:]])


def strip_private(text: str) -> str:
    """Remove `<private>` text and Recollect's own output. An unclosed tag hides all the rest."""
    if "<" not in text or not has_cue(text.lower(), "<private <recollect-"):
        return text
    kept: list[str] = []
    depths: dict[str, int] = {}
    position = 0
    for tag in _HIDING_TAG.finditer(text):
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


def is_credential_path(path: str) -> bool:
    """Say whether a file's name or folder marks it as holding credentials."""
    path = path.replace("\\", "/")
    if _OWN_CREDENTIAL_FILE.search(path):
        return True
    path = path.lower()
    if not _CREDENTIAL_FOLDERS.isdisjoint(path.split("/")):
        return True
    if path.endswith(_TEMPLATE_SUFFIXES):
        return False
    is_among_secrets = _IN_SECRETS_FOLDER.search(path) and not _CODE_OR_PROSE.search(path)
    return bool(is_among_secrets or _CREDENTIAL_FILE.search(path))
