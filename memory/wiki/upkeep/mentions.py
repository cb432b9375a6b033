"""Find the files and symbols that a page names. A doubtful word does not count.

Paths count anywhere, since runbooks have them in commands. Symbols count only in `code spans`.
"""

import re
from collections.abc import Iterator
from posixpath import basename, splitext
from typing import NamedTuple

from markdown_it.token import Token

from memory.models import Removal
from memory.models.upkeep import key_of_name, last_part
from memory.wiki.markup.parser import parse
from memory.wiki.markup.tokens import inline_tokens

_PATH = re.compile(r"(?<![\w./:@~$}>\\-])(?:\./)?((?:[\w.@-]++/)++[\w.@-]*\w)(?![\w/*])")
_FILE_NAME = re.compile(r"(?:\./)?([\w.-]{1,200})(?::\d+)?")
_SYMBOL = re.compile(r"[~@.]?((?:[\w$]++(?:\.|::|#))*+[\w$]++)(\(.*\))?")
_DEFINITION = re.compile(r"\b(?:def|class|function|func|fn|type|const)\s+([\w$]+)")
# Two words or more, as in `send_mail` and `SendMail`. A single one could be anybody's.
_COMPOUND = re.compile(r"[^\W_][_-][^\W_]|[a-z][A-Z]|[A-Z]{2}[a-z]")
# Without a folder, these mean the reader's own file as often as the repository's.
_IN_EVERY_PROJECT = re.compile(
    r"(?i)setup\.(?:py|cfg)|manifest\.in|pyproject\.toml|requirements\.txt|tox\.ini|\.env"
    r"|package\.json|tsconfig\.json|cargo\.toml|go\.mod|makefile|dockerfile|readme(?:\.\w+)?"
)
_KNOWS_IT_HAS_GONE = re.compile(
    r"(?i)\b(?:removed|deleted|renamed|moved|replaced|dropped|retired|no longer|formerly"
    r"|previously|used to|superseded)\b"
)
_HISTORY = re.compile(
    r"(?i)\b(?:change ?log|release notes|what.s new|post-?mortem|incident review)\b"
    r"|^\W*(?:(?:change|version|release) )?(?:history|changes|news|timeline|removed)\W*$"
)


class Mention(NamedTuple):
    name: str
    line: int
    is_symbol: bool = False
    is_called: bool = False

    @property
    def bare_name(self) -> str:
        return last_part(self.name) if self.is_symbol else basename(self.name)

    @property
    def key(self) -> int:
        return key_of_name(self.bare_name)

    def means(self, removal: Removal) -> bool:
        """Return whether it names what was removed, and would hardly name anything else."""
        if self.is_symbol != bool(removal.symbol):
            return False
        if self.is_symbol:
            return self._means_symbol(removal)
        if _IN_EVERY_PROJECT.fullmatch(self.name):
            return False
        is_specific = "/" in self.name or _COMPOUND.search(self.name)
        return self.name == removal.path or bool(is_specific and self.fits(removal.path))

    def fits(self, path: str) -> bool:
        return f"/{path}".endswith(f"/{self.name}")

    def _means_symbol(self, removal: Removal) -> bool:
        *qualifiers, name = re.split(r"[.:#]+", self.name)
        *owners, removed = removal.symbol.split(".")
        if name != removed:
            return False
        if qualifiers:
            places = {*splitext(removal.path)[0].split("/"), *owners}
            return places.issuperset(qualifiers) and owners[-1:] in ([], qualifiers[-1:])
        # Without its class or its brackets, a method's name may be a field's or a setting's.
        return bool(_COMPOUND.search(name)) and (self.is_called or not owners)


def mentions_in(title: str, text: str) -> list[Mention]:
    """Return what the page names as existing, so not in a changelog or where it says otherwise."""
    if _HISTORY.search(title):
        return []
    found: list[Mention] = []
    own = set()
    for block in _blocks_about_the_present(parse(text)):
        found += _mentions_of(block)
        if block.type != "inline":
            own.update(_DEFINITION.findall(block.content))
    return [each for each in dict.fromkeys(found) if not (each.is_symbol and each.name in own)]


def _blocks_about_the_present(tokens: list[Token]) -> Iterator[Token]:
    history_level = ""
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and (not history_level or token.tag <= history_level):
            history_level = token.tag if _HISTORY.search(tokens[index + 1].content) else ""
        is_prose = token.type == "inline" and not _KNOWS_IT_HAS_GONE.search(token.content)
        if (is_prose or token.type in ("fence", "code_block")) and not history_level:
            yield token


def _mentions_of(block: Token) -> Iterator[Mention]:
    if not block.map:
        return
    first = block.map[0] + (2 if block.type == "fence" else 1)
    for line, words in enumerate(block.content.split("\n"), first):
        yield from (Mention(path, line) for path in _PATH.findall(words))
    position, line = 0, first
    for span in inline_tokens([block], "code_inline"):
        start = max(block.content.find(f"`{span.content}", position), position)
        position, line = start, line + block.content.count("\n", position, start)
        if file := _FILE_NAME.fullmatch(span.content):
            yield Mention(file[1], line)
        if symbol := _SYMBOL.fullmatch(span.content):
            yield Mention(symbol[1], line, is_symbol=True, is_called=bool(symbol[2]))
