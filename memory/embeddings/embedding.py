"""This process's embedding model. It loads in the background, and no request waits for it."""

import hashlib
import json
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

from django.conf import settings

from memory.embeddings.base import PROBE, Model, Refused, Vectors
from memory.embeddings.base import Unavailable as Unavailable

_LONGEST_PAUSE_SECONDS = 60
_MOST_DIMENSIONS = 16_000  # The limit of pgvector's types.

logger = logging.getLogger(__name__)


def is_enabled() -> bool:
    return bool(settings.EMBEDDING_MODEL != "off")


def current(*, wait: float | None = 0) -> "Embedder | None":
    """Return the model if it is ready within `wait` seconds. The first call starts to load it."""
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


@dataclass(frozen=True)
class _Config:
    model: str
    url: str
    key: str = field(repr=False)
    query_prefix: str
    passage_prefix: str


class Embedder:
    """Turns texts into unit vectors. Those of embedders with the same `name` are comparable."""

    def __init__(self, model: Model, config: _Config, report: Callable[[str], None]) -> None:
        identity = json.dumps([model.fingerprint, config.query_prefix, config.passage_prefix])
        self.name = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self.is_remote = model.is_remote
        self._model, self._config, self._report = model, config, report

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return self._embed([self._config.query_prefix + text for text in texts], is_urgent=True)

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        """Return a vector for each text. One that the model refuses gets zeros."""
        return self._embed([self._config.passage_prefix + text for text in texts], is_urgent=False)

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
    """Loads the model in a thread, and again with a back-off after each failure."""

    def __init__(self, config: _Config) -> None:
        self.embedder: Embedder | None = None
        self.failure = ""
        self._config = config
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
            self._model = self._model or _open(self._config)
            size = self._model.embed([PROBE], is_urgent=False).shape[1]
            if size > _MOST_DIMENSIONS:
                raise Unavailable(f"It has {size} dimensions, and the limit is {_MOST_DIMENSIONS}.")
        except Exception as error:  # The hub, tokenizer and runtime each raise their own kinds.
            self._back_off(f"did not load: {_summarize(error)}")
        else:
            self.embedder, self.failure = Embedder(self._model, self._config, self._report), ""

    def _report(self, failure: str) -> None:
        # Only real work ends the back-off: a slow endpoint passes the probe, yet fails queries.
        if not failure:
            self._pause = 0
        elif self.embedder:
            self._back_off(f"failed: {failure}")
            self.load(wait=0)

    def _back_off(self, failure: str) -> None:
        if not self._pause:
            logger.warning("The embedding model %s %s", self._config.model, failure)
        self._retry_at = time.monotonic() + self._pause
        self._pause = min(2 * self._pause or 2, _LONGEST_PAUSE_SECONDS)
        self.failure, self.embedder = failure, None


def _open(config: _Config) -> Model:
    # Imported here: they are slow to import, and the runtime must not be loaded before a fork.
    if config.url:
        from memory.embeddings.endpoint import Endpoint

        return Endpoint(config.url, config.key, config.model)
    from memory.embeddings.onnx import OnnxModel, find_model

    return OnnxModel(find_model(config.model, settings.MODELS_DIR), settings.EMBEDDING_THREADS)


_loader_of = cache(_Loader)


def _loader() -> _Loader:
    return _loader_of(
        _Config(
            settings.EMBEDDING_MODEL,
            settings.EMBEDDING_URL,
            settings.EMBEDDING_KEY,
            settings.EMBEDDING_QUERY_PREFIX,
            settings.EMBEDDING_PASSAGE_PREFIX,
        )
    )


def _summarize(error: Exception) -> str:
    if isinstance(error, Unavailable):
        return str(error)
    first_line = str(error).strip().partition("\n")[0][:200]
    return f"{first_line.rstrip('.') or type(error).__name__}."
