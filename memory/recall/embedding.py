"""This process's embedding model. It loads in the background, and no request waits for it."""

import logging
import threading
import time
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Protocol

from django.conf import settings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_RETRY_SECONDS = 60

logger = logging.getLogger(__name__)


class Unavailable(Exception):
    pass


class Embedder(Protocol):
    name: str

    def embed_queries(self, texts: Sequence[str]) -> "NDArray[np.float32]": ...

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]": ...


class _Loader:
    def __init__(self, name: str) -> None:
        self.name = name
        self.embedder: Embedder | None = None
        self.failure = ""
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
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
            # Imported here: the runtime is slow to import, and must not be loaded before a fork.
            from memory.recall.onnx import OnnxEmbedder

            self.embedder = OnnxEmbedder(self.name, settings.MODELS_DIR)
        except Exception as error:  # The hub, tokenizer and runtime each raise their own kinds.
            if not self.failure:
                logger.warning("The embedding model %s did not load: %s", self.name, error)
            self.failure = _in_brief(error)
            self._retry_at = time.monotonic() + _RETRY_SECONDS


@cache
def _loader(name: str) -> _Loader:
    return _Loader(name)


def is_enabled() -> bool:
    return bool(settings.EMBEDDING_MODEL != "off")


def current(*, wait: float | None = 0) -> Embedder | None:
    """The model, if it is ready within `wait` seconds. Asking starts the download."""
    if not is_enabled():
        return None
    loader = _loader(settings.EMBEDDING_MODEL)
    if loader.embedder is None:
        loader.load(wait)
    return loader.embedder


def why_unavailable() -> str | None:
    name = settings.EMBEDDING_MODEL
    if not is_enabled():
        return "The embedding model is turned off (RECOLLECT_EMBEDDING_MODEL)."
    if current():
        return None
    if failure := _loader(name).failure:
        return f"The embedding model {name} did not load: {failure} It is retried each minute."
    return f"The embedding model {name} is still downloading."


def _in_brief(error: Exception) -> str:
    if type(error).__name__ == "LocalEntryNotFoundError":
        return "huggingface.co cannot be reached."
    first_line = str(error).strip().partition("\n")[0][:200]
    return f"{first_line.rstrip('.') or type(error).__name__}."
