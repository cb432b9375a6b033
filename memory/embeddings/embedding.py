"""This process's embedding model. It loads in the background, and no request waits for it."""

import hashlib
import json
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Protocol, TypeAlias

from django.conf import settings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"

# Any working model embeds this, and no two models embed it alike.
PROBE = "The nightly build failed, so the release waits until Monday."

_LONGEST_PAUSE_SECONDS = 60
_MOST_DIMENSIONS = 16_000  # The limit of pgvector's types.

logger = logging.getLogger(__name__)


class Unavailable(Exception):
    """Its message is shown and stored, so it never holds a key, a text or an endpoint's answer."""


class Refused(Unavailable):
    """The fault may lie with the text, so it says nothing about the model's health."""


class Model(Protocol):
    fingerprint: str
    is_remote: bool

    def embed(self, texts: Sequence[str], *, is_urgent: bool) -> Vectors: ...


@dataclass(frozen=True)
class _Choice:
    model: str
    url: str
    key: str = field(repr=False)
    query_prefix: str
    passage_prefix: str


class Embedder:
    """Turns texts into unit vectors. Those of embedders with the same `name` are comparable."""

    def __init__(self, model: Model, choice: _Choice, report: Callable[[str], None]) -> None:
        identity = json.dumps([model.fingerprint, choice.query_prefix, choice.passage_prefix])
        self.name = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self.is_remote = model.is_remote
        self._model, self._choice, self._report = model, choice, report

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return self._embed([self._choice.query_prefix + text for text in texts], is_urgent=True)

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        """A text that the model refuses gets a row of zeros."""
        return self._embed([self._choice.passage_prefix + text for text in texts], is_urgent=False)

    def _embed(self, texts: Sequence[str], *, is_urgent: bool) -> Vectors:
        import numpy as np

        if not texts:
            return np.zeros((0, 0), dtype=np.float32)
        try:
            vectors = self._model.embed(texts, is_urgent=is_urgent)
        except Refused:
            raise
        except Unavailable as error:
            self._report(str(error))
            raise
        self._report("")
        vectors[~np.isfinite(vectors).all(axis=1)] = 0
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors /= np.where(lengths > 0, lengths, 1)
        return vectors


class _Loader:
    """Offers the embedder while it works. After a failure, only a thread waits for its return."""

    def __init__(self, choice: _Choice) -> None:
        self.embedder: Embedder | None = None
        self.failure = ""
        self._choice = choice
        self._model: Model | None = None
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._pause = 0
        self._retry_at = 0.0

    def load(self, wait: float | None) -> None:
        with self._lock:
            is_idle = self._thread is None or not self._thread.is_alive()
            if is_idle and time.monotonic() >= self._retry_at:
                self._thread = threading.Thread(target=self._load, daemon=True)
                self._thread.start()
        if self._thread:
            self._thread.join(wait)

    def _load(self) -> None:
        try:
            self._model = self._model or _open(self._choice)
            size = self._model.embed([PROBE], is_urgent=False).shape[1]
            if size > _MOST_DIMENSIONS:
                raise Unavailable(f"It has {size} dimensions, and the limit is {_MOST_DIMENSIONS}.")
        except Exception as error:  # The hub, tokenizer and runtime each raise their own kinds.
            self._back_off(f"did not load: {in_brief(error)}")
        else:
            self.embedder, self.failure = Embedder(self._model, self._choice, self._report), ""

    def _report(self, failure: str) -> None:
        # Only real work ends the back-off: a slow endpoint passes the probe, yet fails queries.
        if not failure:
            self._pause = 0
        elif self.embedder:
            self._back_off(f"failed: {failure}")
            self.load(wait=0)

    def _back_off(self, failure: str) -> None:
        if not self._pause:
            logger.warning("The embedding model %s %s", self._choice.model, failure)
        self._retry_at = time.monotonic() + self._pause
        self._pause = min(2 * self._pause or 2, _LONGEST_PAUSE_SECONDS)
        self.failure, self.embedder = failure, None


def _open(choice: _Choice) -> Model:
    # Imported here: they are slow to import, and the runtime must not be loaded before a fork.
    if choice.url:
        from memory.embeddings.endpoint import Endpoint

        return Endpoint(choice.url, choice.key, choice.model)
    from memory.embeddings.onnx import OnnxModel, find_model

    return OnnxModel(find_model(choice.model, settings.MODELS_DIR), settings.EMBEDDING_THREADS)


_loader_of = cache(_Loader)


def _loader() -> _Loader:
    return _loader_of(
        _Choice(
            settings.EMBEDDING_MODEL,
            settings.EMBEDDING_URL,
            settings.EMBEDDING_KEY,
            settings.EMBEDDING_QUERY_PREFIX,
            settings.EMBEDDING_PASSAGE_PREFIX,
        )
    )


def is_enabled() -> bool:
    return bool(settings.EMBEDDING_MODEL != "off")


def current(*, wait: float | None = 0) -> Embedder | None:
    """The model, if it is ready within `wait` seconds. Asking starts the download."""
    if not is_enabled():
        return None
    loader = _loader()
    if loader.embedder is None:
        loader.load(wait)
    return loader.embedder


def has_failed() -> bool:
    return bool(_loader().failure)


def why_unavailable() -> str | None:
    name = settings.EMBEDDING_MODEL
    if not is_enabled():
        return "The embedding model is turned off (RECOLLECT_EMBEDDING_MODEL)."
    if current():
        return None
    if failure := _loader().failure:
        return f"The embedding model {name} {failure} It is retried at least once a minute."
    return f"The embedding model {name} is still loading."


def in_brief(error: Exception) -> str:
    if isinstance(error, Unavailable):
        return str(error)
    first_line = str(error).strip().partition("\n")[0][:200]
    return f"{first_line.rstrip('.') or type(error).__name__}."
