"""Finding an erased string again, without having kept it.

A print holds the string's length, a rolling hash and a salted digest. The rolling hash picks
candidates out of any amount of text in a few passes, and the digest decides. Prints are stored
sealed, since whoever reads one can test guesses at it.
"""

import hashlib
import json
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db.models import CharField, JSONField, QuerySet, TextField
from pydantic import BaseModel, ConfigDict, TypeAdapter

from brains.core.crypto import seal, unseal

if TYPE_CHECKING:
    from numpy import uint32
    from numpy.typing import NDArray

# Stored prints depend on these two. The base is odd, so that it has an inverse.
_BASE = 0x9E3779B1
_MODULUS = 2**32
_BATCH_CHARACTERS = 250_000  # Its arrays fit in a processor's cache.
_END_OF_CASED = 0x20000


class TextPrint(BaseModel):
    model_config = ConfigDict(frozen=True)

    length: int
    rolling_hash: int
    salt: str
    digest: str
    # For a claim's words, the sources that lost them. Empty for a string erased everywhere.
    sources: tuple[UUID, ...] = ()


_PRINTS = TypeAdapter(list[TextPrint])


def print_of(literal: str, sources: Iterable[UUID] = ()) -> TextPrint:
    text, salt = _spaced(literal), secrets.token_hex(16)
    rolling_hash = 0
    for character in reversed(text):
        rolling_hash = (rolling_hash * _BASE + ord(_folded(character))) % _MODULUS
    return TextPrint(
        length=len(text),
        rolling_hash=rolling_hash,
        salt=salt,
        digest=_digest(salt, text),
        sources=tuple(sources),
    )


def seal_prints(prints: list[TextPrint]) -> str:
    return seal(_PRINTS.dump_json(prints).decode()) if prints else ""


def unseal_prints(sealed: str) -> list[TextPrint]:
    return _PRINTS.validate_json(unseal(sealed)) if sealed else []


def recover(prints: Collection[TextPrint], texts: Iterable[str]) -> dict[TextPrint, str]:
    """The string behind each print that occurs in the texts, as it is spelled there."""
    found: dict[TextPrint, str] = {}
    for batch in _batches(texts) if prints else ():
        found |= _search(batch, [item for item in prints if item not in found])
        if found.keys() >= set(prints):
            break
    return found


def texts_of(*querysets: QuerySet[Any]) -> Iterator[str]:
    """Every string in these rows, those in lists and in JSON included."""
    kinds = (CharField, TextField, ArrayField, JSONField)
    for rows in querysets:
        if names := [f.name for f in rows.model._meta.concrete_fields if isinstance(f, kinds)]:
            for row in rows.order_by().values_list(*names).iterator(chunk_size=500):
                yield from strings_in(row)


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            yield from strings_in(item)
    elif value is not None and (text := str(value)):
        yield text
        if text[0] in '{["':
            with suppress(ValueError, RecursionError):
                yield from strings_in(json.loads(text))


def _search(text: str, prints: Iterable[TextPrint]) -> dict[TextPrint, str]:
    import numpy as np

    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    codes = np.where(codes < _END_OF_CASED, _folding_table().take(codes, mode="clip"), codes)
    sums = np.zeros(len(text) + 1, np.uint32)
    np.cumsum(codes * _powers(_BASE, len(text)), dtype=np.uint32, out=sums[1:])
    inverses = _powers(pow(_BASE, -1, _MODULUS), len(text))
    by_length = defaultdict(list)
    for item in prints:
        if item.length <= len(text):
            by_length[item.length].append(item)
    found = {}
    for length, alike in by_length.items():
        hashes = (sums[length:] - sums[:-length]) * inverses[: len(sums) - length]
        for item in alike:
            for start in np.flatnonzero(hashes == item.rolling_hash):
                if _digest(item.salt, candidate := text[start : start + length]) == item.digest:
                    found[item] = candidate
                    break
    return found


def _batches(texts: Iterable[str]) -> Iterator[str]:
    """Joined by a line break, which no string has once its white space is folded."""
    batch, size = [], 0
    for text in texts:
        batch.append(_spaced(text))
        if (size := size + len(text) + 1) >= _BATCH_CHARACTERS:
            yield "\n".join(batch)
            batch, size = [], 0
    yield "\n".join(batch)


def _powers(base: int, count: int) -> "NDArray[uint32]":
    import numpy as np

    factors = np.full(count, base, np.uint32)
    factors[:1] = 1
    return np.cumprod(factors, dtype=np.uint32)


@cache
def _folding_table() -> "NDArray[uint32]":
    import numpy as np

    return np.array([ord(_folded(chr(code))) for code in range(_END_OF_CASED)], np.uint32)


def _folded(character: str) -> str:
    """One character for all those that `re.IGNORECASE`, and so erasure, takes for it."""
    upper = character.upper()
    if len(upper) == 1:
        return upper.lower()[0]
    return {"\u1fd3": "\u0390", "\u1fe3": "\u03b0", "\ufb05": "\ufb06"}.get(
        character, character.lower()
    )


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _digest(salt: str, text: str) -> str:
    folded = salt + "".join(map(_folded, text))
    return hashlib.sha256(folded.encode(errors="surrogatepass")).hexdigest()
