"""Find secrets that no syntax marks: a value that looks like one, near words that speak of one.

This is what finds them in prose, in any program's arguments, and in a command's output.
"""

import re
from collections.abc import Iterator
from re import Match

from recollect_client._shared.redaction import values
from recollect_client._shared.redaction.values import Span, is_hexadecimal, is_random
from recollect_client._shared.text import has_cue

_PASSWORD_WORDS = (
    "assword passwd passwort passphrase passcode kennwort wachtwoord contraseña senha hasło heslo "
    "lösenord salasana jelszó şifre parola парол 密码 密碼 パスワード 비밀번호 비번 mot_de_passe "
    "mật_khẩu kata_sandi securestring pgpass key_content"
)
_PASSWORD_CUE = (
    "|".join(word.replace("_", " ") for word in _PASSWORD_WORDS.split())
    + r"|(?<![a-z])(?:pwd?|psk|mdp|creds|clave)(?![a-z])"
    + r"|(?:[-_./]pass\b|(?<![a-z-] )\bpass(?= is|:))"
)
_SIGN_IN_CUE = (
    r"secret|credential|log[ -]?in|logon|sign[ -]?in|auth(?!or(?!i))|user|admin|root|connect|sudo"
    r"|unlock|keychain|keystore|crypt|wifi|ssid|sql|smtp|ldap|ftp|vpn|zugang|account"
    r"|(?<!\S)(?:-[upaw]|/p|-pw?\S)|basic|keygen|snmp|alias set|jwt"
)
# Each match of those two patterns holds one of these, or one of the words for a password.
_SIGN_IN_CUES = (
    "secret cred log sign auth user admin root connect sudo unlock key crypt wifi ssid sql smtp "
    "ldap ftp vpn zugang account -u -p -a -w /p basic snmp alias jwt pw psk mdp clave pass"
)
_KEY_CUE = (
    r"secret|token|key(?![wb])|credential|log[ -]?in|auth(?!or(?!i))|bearer|crypt|sessid|cookie"
    r"|jwt|hmac|webhook|licen[sc]e|api(?![a-z/.])|appid|headers|schlüssel|clé|chave|ключ|токен|密钥|キー"
)
# A candidate ends at a quote, a bracket or a space. Scripts without spaces end it too.
_TOKEN = r"(?a)(?<![\w+/~.-])[\w+/~.-]{16,}+={0,2}(?![\w(])"
_WORD = (
    r"""(?P<quote>["'`])(?P<quoted>[!#-&(-_a-~À-ɏ]{6,64}+) *(?P=quote)"""
    r"""|(?<![!#-&(-+\--9;-<>-_a-~À-ɏ])(?P<bare>[!#-&(-+\--9;-<>-_a-~À-ɏ]{6,80}+)(?!=)"""
)
_PREFIXED = r"(?P<prefix>[A-Za-z][A-Za-z\d]{0,11}(?:[-_.][A-Za-z\d]{1,10}){0,2})[-_.]"
# What precedes a value that is random and yet no secret.
_LABEL = r"""(?x)
    (?:(?<![a-z])(?:[a-z]{0,2}ids?|uuid|guid|sha\d*|md5|h1|hash|digest|checksum|sum|integrity
    |etag|commit|rev|revision|ref|version|tag|fingerprint|thumbprint|serial|nonce|cursor|trace
    |span|session|request|tenant|subscription|container|image|build|run|job|order|arn|kid|txt|address
    |modulus|(?<=")[nxy]|ssh-\w+|nistp\d+|base64,|pubkey|sitekey|(?<=;.)p|verification|checkout|show|pick)
  | (?<![a-z])(?:public|publishable|site|cache|idempotency|partition|page|next
    |continuation|csrf|kms|host|gpg|recv|signingkey|dkim|domainkey)[\w -]{0,20}
  | certificate[\w -]{0,20}(?<!key)(?<!key.data)(?<!password))
(?:\ is|\ was)?[^a-z\d\n,;})]{0,12}\Z | \w@\Z"""
# Prefixes of ids, digests and keys that are meant to be seen.
_PUBLIC = (
    r"(?:pk|pub|phc|cus|pi|ch|sub|price|prod|evt|in|acct|pm|cs|txn|req|msg|toolu|srvtoolu|call|resp"
    r"|run|thread|asst|file|org|proj|user|usr|ses|prt|chatcmpl|wrkspc|dpl|prj|team|sha\d+|fc|rs)[-_]"
    r"|AAAA|MII|MF[kw]|LS0tLS1CRUdJTiBDRVJU|iVBOR|age1|0x[0-9a-fA-F]{40}\Z|AC[0-9a-f]{32}\Z"
)
# As in user:password, user/password@//host and user:password@tcp(host).
_USER_AND_PASSWORD = r"[a-z_]+(?::|/(?=.*@))([^:/]{6,}?)(?:@tcp|@//|\Z)"
_FILE_OR_HOST = r"\.[a-z][a-z\d]{1,4}\Z|\w\.\.\w|\A[a-z_\d]+\.[A-Za-z_]+\d*[A-Z][a-z]{2}"
_SECRET_ADDRESS = r"hook|rtmps?:|/v\d/\Z|/bot\Z|ping|token|key|secret|reset|invite"
_ARGUMENT = r"""(?:\w\(|, ?|[A-Z]{3}=|[?&]code=|:=? |= | -\w )b?["']?\Z"""
_INTRODUCED = r"""(?:\b(?:is|to|was|ist|es|est|é|now)|[:=是は]) ?["'`]?\Z"""
_PASSWORD_ARGUMENT = r"""(?x)
    (?:(?:connect(?:ion)?|login|auth|credentials?|\.sign)\w{0,9}\(.*,\ ?["']
  | (?:\ -u|user\w*|login)\ \S+\ (?:.*\ )?(?:-p|-w|/)\ ["']? | (?:>\ auth|community)\ (?:\w+\ )?
)\Z"""
_PIPED = r"""\A[^|]*echo[^|]{0,9}\| ?(?:sudo -s|chpasswd|passwd|.*-stdin)"""
_ID = r"\b(?:ID|id|Id)s?\b|decode\("
# The wiki's [[Page#Heading]], whose sign would pass for a password's symbol.
_LINK_TO_HEADING = r"\[\[[\w/][^\[\]#\n]{0,200}#[^\[\]\n]{1,400}\]\]"
_HUMP = r"(?<=[a-z])(?=[A-Z])|_"
_REACH, _LINES_ABOVE = 240, 3


def find_unmarked(text: str) -> Iterator[Span]:
    words = text.split()
    has_long_word = any(len(word) >= 16 for word in words)
    is_prose = all(len(word) < 6 or word.strip(".,:;?!\"'`()").isalpha() for word in words)
    if is_prose and not has_long_word:
        return
    # Lower case must not move anything, which that of İ would.
    lowered = text.replace("İ", "I").lower()
    for token in re.finditer(_TOKEN, text) if has_long_word else ():
        yield from _keys_in(token, lowered)
    if has_cue(lowered, _PASSWORD_WORDS.replace("_", " ")) or (
        has_cue(lowered, _SIGN_IN_CUES) and _speaks_of_signing_in(lowered)
    ):
        signs = {text.index("#", link.start()) for link in re.finditer(_LINK_TO_HEADING, text)}
        for word in re.finditer(_WORD, text):
            if signs.isdisjoint(range(*word.span())):
                yield from _passwords_in(word, lowered)


def _speaks_of_signing_in(lowered: str) -> bool:
    return bool(re.search(_SIGN_IN_CUE, lowered) or re.search(_PASSWORD_CUE, lowered))


def _keys_in(token: Match[str], lowered: str) -> Iterator[Span]:
    text, (start, end) = token.string, token.span()
    end = start + len(token[0].rstrip("."))
    if is_address := token[0].startswith("//") and text[start - 1 : start] == ":":
        start = text.rfind("/", start, end - 1) + 1
    value = text[start:end]
    is_mixed = value.lower() != value != value.upper()
    if not (is_hexadecimal(value) or is_random(value)) or values.is_placeholder(value):
        return
    is_a_name = re.search(_FILE_OR_HOST, value) or _is_path(value) or values.is_named_digest(value)
    if is_a_name or re.match(_PUBLIC, value):
        return
    before = text[max(0, start - 60) : start].rpartition("\n")[2]
    if is_address:
        if re.search(_SECRET_ADDRESS, before) and (is_mixed or "hook" in before):
            yield start, end
        return
    spaced = _spaced(before)
    if re.search(_LABEL, spaced) and not spaced.endswith(("secret id=", "appid=")):
        return
    if _stands_as_a_key(value, before, *_surroundings(lowered, start, end)):
        yield start, end


def _stands_as_a_key(value: str, before: str, line: str, above: str) -> bool:
    """Return whether the words around a random value, or its own prefix, make it a key."""
    is_mixed = value.lower() != value != value.upper()
    is_long = is_random(value, 22) and not is_hexadecimal(value) and (is_mixed or value.isalnum())
    # Commits' hashes stand beside any words, so there only the words just before count.
    near = before.lower() if is_hexadecimal(value) and before[-1:] not in ("'", '"') else line
    if re.search(_KEY_CUE, near) or re.search(_PASSWORD_CUE, near):
        return True
    if re.search(_ID, before):
        return False
    if (prefixed := re.match(_PREFIXED, value)) and is_random(value[prefixed.end() :], 24):
        return is_mixed or len(prefixed["prefix"]) <= 6 < len(value) - 32
    if (any(map(str.isalpha, line)) and not is_long) or "public" in above or "begin cert" in above:
        return False
    is_argument = is_long and len(value) < 130 and re.search(_ARGUMENT, before)
    return bool(re.search(_KEY_CUE, above) or re.search(_PASSWORD_CUE, above) or is_argument)


def _passwords_in(word: Match[str], lowered: str) -> Iterator[Span]:
    start, end = word.span("quoted" if word["quoted"] else "bare")
    value = word.string[start:end]
    if word["bare"]:
        value = value.rstrip(".;)?").removesuffix("**")
        if value.startswith("-p") and not value[2:].islower():
            start, value = start + 2, value[2:]
    if pair := re.match(_USER_AND_PASSWORD, value):
        start, value = start + pair.start(1), pair[1]
    if value.isalpha() or not (strength := values.password_strength(value)):
        return
    end = start + len(value)
    before = word.string[max(0, start - 60) : start].rpartition("\n")[2]
    if re.search(_LABEL, _spaced(before)) or re.match(_PUBLIC, value):
        return
    line, above = _surroundings(lowered, start, end)
    is_marked = bool(word["quoted"]) or not value.replace("_", "").isalnum()
    if strength == 2:
        is_secret = _speaks_of_signing_in(line) or bool(
            re.search(_PASSWORD_CUE, above) or (is_marked and re.search(_SIGN_IN_CUE, above))
        )
    else:
        is_secret = _is_introduced(before.lower(), line, above)
    if is_secret:
        yield start, end


def _is_introduced(before: str, line: str, above: str) -> bool:
    """Say whether the words around a value that could be any name make it a password."""
    if re.search(_PASSWORD_CUE, before[-45:]) and re.search(_INTRODUCED, before):
        return True
    if len(line.strip()) < 2:
        return bool(re.search(_PASSWORD_CUE, above))
    if "mysql " in before:
        return False  # With a space after it, its -p asks for the password.
    return bool(re.search(_PASSWORD_ARGUMENT, before) or re.search(_PIPED, line))


def _surroundings(lowered: str, start: int, end: int) -> tuple[str, str]:
    """Return the rest of a value's line, and the few lines above it."""
    *above, before = lowered[max(0, start - _REACH) : start].split("\n")
    after = lowered[end : end + _REACH // 3].partition("\n")[0]
    return f"{before} {after}", "\n".join(above[-_LINES_ABOVE:])


def _spaced(before: str) -> str:
    """Return the text in lower case with a space between a name's words, as in `client id=`."""
    return re.sub(_HUMP, " ", before).lower()


def _is_path(value: str) -> bool:
    steps = value.split("/")
    plain = [step for step in steps if len(step) > 2 and step.islower() and values.words_in(step)]
    return len(steps) > 1 and any(not is_random(step, 5) for step in plain)
