"""A sentence-embedding model in ONNX form, run on the CPU."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

_WEIGHTS = "onnx/model_quantized.onnx"
_TOKENIZER = "tokenizer.json"
_MOST_TOKENS = 256


class OnnxEmbedder:
    def __init__(self, name: str, cache: Path | None) -> None:
        self.name = name
        self._tokenizer = Tokenizer.from_file(_fetch(name, _TOKENIZER, cache)).compile()
        options = onnxruntime.SessionOptions()
        # Requests and jobs already run side by side; more threads only contend for the cores.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            _fetch(name, _WEIGHTS, cache), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [node.name for node in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each text."""
        # One at a time: no work goes into padding, and a quantised model's result for a text
        # would otherwise depend on the rest of its batch.
        return np.stack([self._embed_one(text) for text in texts])

    embed_queries = embed

    def _embed_one(self, text: str) -> NDArray[np.float32]:
        encoding = self._tokenizer.encode(
            text[: _MOST_TOKENS * 16], padding=None, truncation=Truncation(_MOST_TOKENS)
        )
        ids = np.array([encoding.ids], dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        tokens = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        mean: NDArray[np.float32] = tokens.mean(axis=0)
        return mean / np.float32(np.linalg.norm(mean) or 1)


def _fetch(name: str, file: str, cache: Path | None) -> str:
    if Path(name).is_dir():
        return str(Path(name, file))
    try:
        return hf_hub_download(name, file, cache_dir=cache, local_files_only=True)
    except LocalEntryNotFoundError:
        return hf_hub_download(name, file, cache_dir=cache)
