"""Finding an erased string again, without having kept it.

A fingerprint holds the string's length, a rolling hash and a salted digest. The rolling hash picks
candidates out of any amount of text in a few passes, and the digest decides. Fingerprints are
stored encrypted, since whoever reads one can test guesses against it.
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

from brains.core.crypto import decrypt_secret, encrypt_secret

if TYPE_CHECKING:
    from numpy import uint32
    from numpy.typing import NDArray

# Stored fingerprints depend on these two. The base is odd, so that it has an inverse.
_BASE = 0x9E3779B1
_MODULUS = 2**32
_BATCH_CHARACTERS = 250_000  # Its arrays fit in a processor's cache.
_END_OF_CASED = 0x20000
_EQUIVALENTS = {"\u1fd3": "\u0390", "\u1fe3": "\u03b0", "\ufb05": "\ufb06"}


class Fingerprint(BaseModel):
    model_config = ConfigDict(frozen=True)

    length: int
    rolling_hash: int
    salt: str
    digest: str
    # For a claim's quote, the sources that it was erased from. Empty if erased everywhere.
    sources: tuple[UUID, ...] = ()


_FINGERPRINTS = TypeAdapter(list[Fingerprint])


def fingerprint_of(literal: str, sources: Iterable[UUID] = ()) -> Fingerprint:
    text, salt = _fold_spaces(literal), secrets.token_hex(16)
    rolling_hash = 0
    for character in reversed(text):
        rolling_hash = (rolling_hash * _BASE + ord(_fold_case(character))) % _MODULUS
    return Fingerprint(
        length=len(text),
        rolling_hash=rolling_hash,
        salt=salt,
        digest=_digest(salt, text),
        sources=tuple(sources),
    )


def encrypt_fingerprints(fingerprints: list[Fingerprint]) -> str:
    return encrypt_secret(_FINGERPRINTS.dump_json(fingerprints).decode()) if fingerprints else ""


def decrypt_fingerprints(encrypted: str) -> list[Fingerprint]:
    return _FINGERPRINTS.validate_json(decrypt_secret(encrypted)) if encrypted else []


def recover_strings(
    fingerprints: Collection[Fingerprint], texts: Iterable[str]
) -> dict[Fingerprint, str]:
    """Return the string behind each fingerprint that occurs in the texts, as spelled there."""
    found: dict[Fingerprint, str] = {}
    for batch in _batches(texts) if fingerprints else ():
        found |= _search(batch, [item for item in fingerprints if item not in found])
        if found.keys() >= set(fingerprints):
            break
    return found


def texts_of(*querysets: QuerySet[Any]) -> Iterator[str]:
    """Yield every string in these rows, including those in lists and in JSON."""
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


def cases_of(character: str) -> list[str]:
    """Return every character that erasure treats like this one."""
    codes = (_folding_table() == ord(_fold_case(character))).nonzero()[0]
    return [chr(code) for code in codes] or [character]


def _search(text: str, fingerprints: Iterable[Fingerprint]) -> dict[Fingerprint, str]:
    import numpy as np

    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    codes = np.where(codes < _END_OF_CASED, _folding_table().take(codes, mode="clip"), codes)
    sums = np.zeros(len(text) + 1, np.uint32)
    np.cumsum(codes * _powers(_BASE, len(text)), dtype=np.uint32, out=sums[1:])
    inverses = _powers(pow(_BASE, -1, _MODULUS), len(text))
    by_length = defaultdict(list)
    for item in fingerprints:
        if item.length <= len(text):
            by_length[item.length].append(item)
    found = {}
    for length, group in by_length.items():
        hashes = (sums[length:] - sums[:-length]) * inverses[: len(sums) - length]
        for item in group:
            for start in np.flatnonzero(hashes == item.rolling_hash):
                if _digest(item.salt, candidate := text[start : start + length]) == item.digest:
                    found[item] = candidate
                    break
    return found


def _batches(texts: Iterable[str]) -> Iterator[str]:
    """Yield the texts in batches, joined by line breaks, so that no match spans two texts."""
    batch, size = [], 0
    for text in texts:
        batch.append(_fold_spaces(text))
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

    return np.array([ord(_fold_case(chr(code))) for code in range(_END_OF_CASED)], np.uint32)


def _fold_case(character: str) -> str:
    """Return the same character for all that `re.IGNORECASE`, and so erasure, treats alike."""
    upper = character.upper()
    if len(upper) == 1:
        return upper.lower()[0]
    return _EQUIVALENTS.get(character, character.lower())


def _fold_spaces(text: str) -> str:
    return " ".join(text.split())


def _digest(salt: str, text: str) -> str:
    folded = salt + "".join(map(_fold_case, text))
    return hashlib.sha256(folded.encode(errors="surrogatepass")).hexdigest()
