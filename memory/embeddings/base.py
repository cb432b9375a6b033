"""What every kind of embedding model provides and raises."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"

# Any working model embeds this, and no two models embed it alike.
PROBE = "The nightly build failed, so the release waits until Monday."


class Unavailable(Exception):
    """The model failed. The message is shown, so it holds no key, text or endpoint's answer."""


class Refused(Unavailable):
    """The model rejected a text, which says nothing about its health."""


class Model(Protocol):
    fingerprint: str
    is_remote: bool

    def embed(self, texts: Sequence[str], *, is_urgent: bool) -> Vectors: ...
