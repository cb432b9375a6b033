"""An embedding model behind an OpenAI-compatible endpoint."""

from collections.abc import Sequence

import httpx2
import numpy as np
from django.conf import settings
from pydantic import BaseModel, Field, ValidationError

from memory.embeddings.base import PROBE, Refused, Unavailable, Vectors

_BATCH = 32  # The lowest limit among the usual servers.
_JOB_TIMEOUT = 60  # In seconds.
_MOST_CHARACTERS = 4000
_FEWEST_CHARACTERS = 250
# Some servers answer 500 to a text that is too long for their model.
_MAY_BE_THE_TEXT = {400, 413, 422, 500}
_REMEDIES = {
    400: "Check RECOLLECT_EMBEDDING_MODEL.",
    401: "Check RECOLLECT_EMBEDDING_KEY.",
    403: "Check RECOLLECT_EMBEDDING_KEY.",
    404: "Check RECOLLECT_EMBEDDING_MODEL and RECOLLECT_EMBEDDING_URL.",
    429: "It is limiting requests.",
}
_WRONG_PROTOCOL = "The endpoint did not answer with a vector for each text. Check its address."


class _Row(BaseModel):
    index: int = 0
    embedding: list[float] = Field(min_length=1)


class _Answer(BaseModel):
    data: list[_Row]


class Endpoint:
    is_remote = True

    def __init__(self, url: str, key: str, model: str) -> None:
        # Checked here, because the HTTP library's own complaint would quote the key.
        if not (key.isascii() and key.isprintable()):
            raise Unavailable("RECOLLECT_EMBEDDING_KEY has characters that HTTP cannot carry.")
        try:
            base = httpx2.URL(url)
        except httpx2.InvalidURL:
            raise Unavailable("RECOLLECT_EMBEDDING_URL is not a valid address.") from None
        path = base.path.rstrip("/").removesuffix("/embeddings")
        self._url = base.copy_with(path=f"{path}/embeddings")
        self._model = model
        self._client = httpx2.Client(headers={"Authorization": f"Bearer {key}"} if key else {})
        # Without the address's credentials, which may change while the model stays.
        self.fingerprint = f"{base.host} {base.port} {path} {model}"

    def embed(self, texts: Sequence[str], *, is_urgent: bool) -> Vectors:
        texts = [text[:_MOST_CHARACTERS] for text in texts]
        batches = [texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)]
        post = self._post_once if is_urgent else self._post_with_retries
        rows = [row for batch in batches for row in post(batch)]
        if len({len(row) for row in rows}) > 1:
            raise Unavailable(_WRONG_PROTOCOL)
        return np.array(rows, dtype=np.float32)

    def _post_once(self, texts: list[str]) -> list[list[float]]:
        return self._post(texts, settings.EMBEDDING_TIMEOUT_MS / 1000)

    def _post_with_retries(self, texts: list[str]) -> list[list[float]]:
        """Halve a refused batch, then a refused text, and at last give that text zeros."""
        try:
            return self._post(texts, _JOB_TIMEOUT)
        except Refused:
            size = self._size_if_healthy()
        if half := len(texts) // 2:
            return self._post_with_retries(texts[:half]) + self._post_with_retries(texts[half:])
        if len(texts[0]) > _FEWEST_CHARACTERS:
            return self._post_with_retries([texts[0][: len(texts[0]) // 2]])
        try:
            return self._post(texts, _JOB_TIMEOUT)  # The first refusal may have been a hiccup.
        except Refused:
            return [[0.0] * size]

    def _size_if_healthy(self) -> int:
        """Return the size of its vectors. Raise if it refuses the probe, and so any text."""
        try:
            return len(self._post([PROBE], _JOB_TIMEOUT)[0])
        except Refused as refusal:
            raise Unavailable(str(refusal)) from None

    def _post(self, texts: list[str], seconds: float) -> list[list[float]]:
        request = {"model": self._model, "input": texts}
        try:
            response = self._client.post(self._url, json=request, timeout=seconds)
        except httpx2.TimeoutException:
            raise Unavailable(f"The endpoint did not answer within {seconds:g} s.") from None
        except httpx2.HTTPError:
            raise Unavailable("The endpoint cannot be reached. Check its address.") from None
        if not response.is_success:
            status = response.status_code
            kind = Refused if status in _MAY_BE_THE_TEXT else Unavailable
            raise kind(f"The endpoint answered {status}. {_REMEDIES.get(status, '')}".strip())
        try:
            rows = _Answer.model_validate_json(response.content).data
        except ValidationError:
            raise Unavailable(_WRONG_PROTOCOL) from None
        if len(rows) != len(texts):
            raise Unavailable(_WRONG_PROTOCOL)
        return [row.embedding for row in sorted(rows, key=lambda row: row.index)]
