"""Find secrets whose name stands apart: in another field, an element, a column or a word."""

import re
from collections.abc import Iterator

from recollect_client._shared.redaction.values import (
    PASSWORD,
    TOKEN,
    Span,
    is_hexadecimal,
    is_placeholder,
    is_random,
    is_secret,
    password_strength,
    secrecy_of,
)
from recollect_client._shared.text import has_cue

_NAME = r"(?<![\w./-])(?P<name>[\w./:-]{2,80}+)"
_QUOTED = r"""(?P<quote>["'])(?P<value>[^\n]{1,400}?) *(?P=quote)"""
_SCALAR = (
    r"""(?:(?P<quote>["'])|(?![\s"'|>]))"""
    r"""(?P<value>(?(quote)[^\n]{1,4096}?(?= *(?P=quote))|[^\s,}]{1,4096}+))"""
)
_GAP = r"""[\s"']{0,80}+"""
_LITERALS = (
    # Kubernetes, ECS, CloudFormation, .NET and many APIs: {name: …, value: …}
    (
        "value",
        rf"""(?i:name|key){_GAP}[:=]{_GAP}{_NAME}"""
        r"""(?:(?!(?i:name|key)["' ]{0,9}[:=])[^{}<>]){1,120}?"""
        rf"""(?i:value)["' ]{{0,9}}[:=] {{0,20}}{_SCALAR}""",
    ),
    # Terraform's outputs and variables: "db_password": {… value: …}
    (
        "value default",
        rf"""{_NAME}["' ]{{0,9}}[:=]? {{0,9}}\{{[^{{}}]{{0,200}}?"""
        rf"""(?:value|default)["' ]{{0,9}}[:=] {{0,20}}{_QUOTED}""",
    ),
    ("</", rf"<{_NAME}[^<>]{{0,200}}+>(?P<value>[^<>\n]{{1,4096}}+)(?=</)"),
    ("</", rf"""name="{_NAME} *"[^<>]{{0,200}}+>(?P<value>[^<>\n]{{1,4096}}+)(?=</)"""),
    ("</name </key", rf">{_NAME}</\w+>\s{{0,80}}+<(?:value|string)>(?P<value>[^<>\n]{{1,4096}}+)"),
    # define('DB_PASSWORD', '…'), and a default for a variable of the environment.
    (
        "define env set",
        rf"""(?:define|[eE]nv[\w.]{{0,30}}|\.set\w{{0,20}})\([ "']{{1,9}}{_NAME} *["'], *"""
        rf"(?:default=)?{_QUOTED}",
    ),
    # SQL's PASSWORD '…', Gradle's storePassword "…" and C's #define PASSWORD "…".
    (
        "pass secret psk",
        r"(?:^[ \t]*+(?:\#define |ENV |:)?|(?i:with|login|encrypted|set) |(?= ?PASSWORD ))"
        rf"(?P<name>\w{{2,80}}+)[ \t]{{1,40}}{_QUOTED}",
    ),
    # After a password's name, quotes make even a sentence its value.
    (
        "pass psk",
        r"(?P<name>(?i:pass(?:word|phrase)|psk))(?:,? it)?(?: is| to)? "
        r"""(?P<quote>")(?=[^"\n]*+"(?:[ ;.,]|$))(?P<value>\w[^"\n]{5,200}?) *\"""",
    ),
    ('"', r'''"(?P<name>[A-Z_\d]{2,80}+)=(?P<value>\w++ [^"\n]++)"'''),
    ("<value", r"<(?P<name>\w++)>\s{0,80}+<(?i:value)>(?P<value>[^<>\n]{1,4096}+)"),
    ("-", r"(?P<name>(?<![\w-])[\w-]{2,80}+): [|>][+-]?\n[ \t]++(?P<value>\S++)"),
)
# After these an ordinary word may be prose, so it must look like a secret too.
_WORDS = (
    r"""(?a)(?<![\w./-])(?=(?P<name>[\w./:-]{2,80}+)["'`*]{0,2}(?:[ \t]++|[ \t]*+[|│][ \t]*+)"""
    r"""["'`]?(?P<value>[^\s"'`|]{6,4096}+))"""
)
# A line that is only a setting's name and its value, as in .netrc, redis.conf and Vault's tables.
_SETTING = (
    r"(?am)^[ \t]*+(?:(?:ENV|ARG|setx?|setenv|set -\w+) (?P<name>\w++) "
    r"|(?P<column>[\w-]++)[ \t]{2,}+)"
    r"""["']?(?P<value>[^\s"']++)["']?[ \t]*+$"""
)
# Only a password can stand in these places.
_PLACES = (
    ("identified", rf"(?:IDENTIFIED (?:WITH \w+ )?BY|(?i:user \S+ identified by)) {_QUOTED}"),
    (".login(", rf"""\.login\(["'][^"'\n]++["'], *{_QUOTED}"""),
    ("--pass -keychain", rf"(?:--pass(?:word|phrase)|-keychain -p) {_QUOTED}"),
    ("pin", r"\bPIN\b[\w ]{0,40}?(?: is|:) (?P<value>\d{4,12})\b"),
    # In prose, a word that no sentence about a password would end with.
    (
        "password",
        r"(?i:my|the|\w+'s|admin|root|sudo) password is (?P<value>[A-Za-z]{9,40}+)(?=[,.]|\s*$)"
        r"(?<!ed|ly|al|ic|id|en|ry)(?<!ing|ble|ive|ent|ant|ect|ous|ure|ess|ful|ere|ete|ght|lly)",
    ),
)
_KUBERNETES_DATA = (
    r"(?m)^( *+)(?:data|stringData): *+\n(?P<block>(?:\1 ++.*+\n?)++)|"
    r'"(?:data|stringData) *": *\{(?P<members>[^{}]++)\}'
)
_KUBERNETES_SECRET = r"""kind[" ]{0,9}:[" ]{1,9}Secret\b"""
_DATA_VALUE = r""": ++["']?(?P<value>[^\s"'|>][^\s"']*+)"""
_CELL = {
    "|": r"[^|]*+\|?",
    ",": r'(?:"[^"]*+"|[^,])*+,?',
    "\t": r"[^\t]*+\t?",
    "  ": r" *+(?:\S++ ?)*+",
}
_NAME_CUES = "pass pw secret token cred auth key pat psk mnemonic identified login( pin"


def find_paired(text: str) -> Iterator[Span]:
    lowered = text.lower()
    if not has_cue(lowered, _NAME_CUES):
        return
    for cues, pattern in _LITERALS:
        for pair in re.finditer(pattern, text, re.A | re.M) if has_cue(lowered, cues) else ():
            if is_secret(secrecy_of(pair["name"]), pair["value"]):
                yield pair.span("value")
    yield from _after_a_name(text)
    for cues, pattern in _PLACES:
        for pair in re.finditer(pattern, text, re.A) if has_cue(lowered, cues) else ():
            if not is_placeholder(pair["value"]):
                yield pair.span("value")
    if "Secret" in text:
        yield from _in_kubernetes_secrets(text)
    if "\n" in text:
        yield from _in_columns(text)


def _after_a_name(text: str) -> Iterator[Span]:
    for pair in re.finditer(_SETTING, text):
        if pair["value"].isalpha() and pair["column"]:
            continue  # A table of fields and their types.
        if is_secret(secrecy_of(pair["name"] or pair["column"]), pair["value"]):
            yield pair.span("value")
    for pair in re.finditer(_WORDS, text):
        value = pair["value"].rstrip(".,;:)")
        if value.isalpha() and len(value) < 16:
            continue
        secrecy = secrecy_of(pair["name"]) if has_cue(pair["name"].lower(), _NAME_CUES) else 0
        is_strong = password_strength(value) > (secrecy != PASSWORD)
        if secrecy >= TOKEN and (is_strong or (secrecy == PASSWORD and is_hexadecimal(value))):
            yield pair.start("value"), pair.start("value") + len(value)


def _in_kubernetes_secrets(text: str) -> Iterator[Span]:
    offset = 0
    for document in text.split("\n---"):
        is_a_secret = re.search(_KUBERNETES_SECRET, document)
        for data in re.finditer(_KUBERNETES_DATA, document) if is_a_secret else ():
            start, end = data.span(data.lastgroup or 0)
            for entry in re.compile(_DATA_VALUE).finditer(document, start, end):
                if not is_placeholder(entry["value"]):
                    yield offset + entry.start("value"), offset + entry.end("value")
        offset += len(document) + len("\n---")


def _in_columns(text: str) -> Iterator[Span]:
    """Yield the cells under a heading such as Password, in Markdown, CSV or a printed table."""
    offset, separator, columns = 0, "", list[int]()
    for line in text.split("\n"):
        cells = _cells(line, separator) if columns and separator in line else []
        if len(cells) == len(columns) > 0:
            for (start, end), secrecy in zip(cells, columns, strict=True):
                value = line[start:end]
                if is_secret(secrecy, value) and (password_strength(value) or is_random(value)):
                    yield offset + start, offset + end
        elif line.strip("-+=|: ") or not line:
            separator = next((each for each in _CELL if each in line.strip()), "")
            is_heading = separator and len(line) < 400 and has_cue(line.lower(), _NAME_CUES)
            names = [line[slice(*cell)] for cell in _cells(line, separator)] if is_heading else []
            columns = [secrecy_of(name) if len(name) < 30 else 0 for name in names]
            columns = columns if any(secrecy >= TOKEN for secrecy in columns) else []
        offset += len(line) + 1


def _cells(line: str, separator: str) -> list[Span]:
    spans = []
    for cell in re.finditer(_CELL[separator], line):
        if cell[0]:
            value = cell[0].removesuffix(separator[0]).strip(' "`')
            start = cell.start() + cell[0].find(value)
            spans.append((start, start + len(value)))
    return spans
