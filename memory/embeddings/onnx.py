"""A sentence-embedding model in ONNX form, from a folder or the Hugging Face hub, on the CPU."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
)
from tokenizers import Tokenizer, Truncation

from memory.embeddings.base import PROBE, Refused, Unavailable, Vectors

_MOST_TOKENS = 256
_MOST_UNKNOWN = 0.4
_POOLED_OUTPUT = "sentence_embedding"
_POOLINGS: dict[str, Callable[[Vectors], Vectors]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}
_INPUTS: dict[str, Callable[[list[int]], Sequence[int]]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": lambda ids: [1] * len(ids),
    "token_type_ids": lambda ids: [0] * len(ids),
    "position_ids": lambda ids: range(len(ids)),
}

# In order of preference: quantised weights are smaller and faster, and recall as well.
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
# Tensors that do not fit into the 2 GB of one ONNX file lie beside it.
_OVERFLOW = "{}_data"
_NO_WEIGHTS = (
    f"It has no ONNX weights ({', '.join(_WEIGHTS)}). "
    "Choose an ONNX export of it, or serve it and set RECOLLECT_EMBEDDING_URL."
)
_UNKNOWN = "It is neither a folder nor a model that the hub offers."


class ModelFiles(NamedTuple):
    weights: Path
    overflow: Path | None
    tokenizer: Path
    pooling: Path | None


class OnnxModel:
    is_remote = False

    def __init__(self, files: ModelFiles, threads: int = 1) -> None:
        pooling = _read_pooling(files.pooling)
        self._pool = _POOLINGS[pooling]
        # By content, so that moving the files changes nothing and replacing them does.
        digests = [_digest(f) for f in (files.weights, files.overflow, files.tokenizer) if f]
        self.fingerprint = " ".join([*digests, pooling, str(_MOST_TOKENS)])
        self._tokenizer = Tokenizer.from_file(str(files.tokenizer)).compile()
        self._unknown = {self._tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>")}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4  # Errors are raised as well.
        self._session = onnxruntime.InferenceSession(
            str(files.weights), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = {
            node.name: np.int32 if node.type == "tensor(int32)" else np.int64
            for node in self._session.get_inputs()
        }
        if unknown := self._inputs.keys() - _INPUTS.keys():
            raise Unavailable(f"It is not a text encoder: it needs the input {min(unknown)}.")
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = _POOLED_OUTPUT if _POOLED_OUTPUT in outputs else outputs[0]
        self._zeros = np.zeros_like(self._embed_one(PROBE))

    def embed(self, texts: Sequence[str], *, is_urgent: bool) -> Vectors:
        vectors = []
        # One at a time: no work goes into padding, and a quantised model's result for a text
        # would otherwise depend on the rest of its batch.
        for text in texts:
            try:
                vectors.append(self._embed_one(text))
            except Exception as error:  # The tokenizer and runtime each raise their own kinds.
                if is_urgent:
                    raise Refused(f"Running it raised {type(error).__name__}.") from None
                vectors.append(self._zeros)
        return np.stack(vectors, dtype=np.float32)

    def _embed_one(self, text: str) -> Vectors:
        ids = self._tokenizer.encode(
            text[: _MOST_TOKENS * 16], padding=None, truncation=Truncation(_MOST_TOKENS)
        ).ids
        # Texts in a script that the model does not know would all seem to mean the same.
        if sum(token in self._unknown for token in ids) > _MOST_UNKNOWN * (len(ids) - 2) > 0:
            return self._zeros
        feed = {name: np.array([_INPUTS[name](ids)], kind) for name, kind in self._inputs.items()}
        output: Vectors = self._session.run([self._output], feed)[0][0]
        return output if output.ndim == 1 else self._pool(output)


def _read_pooling(file: Path | None) -> str:
    """Return the pooling mode. Sentence Transformers writes either its name or a flag for each."""
    config = json.loads(file.read_text()) if file else {"pooling_mode": "mean"}
    flagged = [
        key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for key, is_on in config.items()
        if key.startswith("pooling_mode_") and is_on
    ]
    mode = str(config.get("pooling_mode") or "+".join(flagged))
    if mode not in _POOLINGS:
        raise Unavailable(f"Its pooling, {mode!r}, is none of {', '.join(_POOLINGS)}.")
    return mode


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def find_model(name: str, cache: Path | None) -> ModelFiles:
    """Return the model's files, downloading them unless `name` is a folder or is cached."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return _files_in(folder)
    try:
        return _files_in(_downloaded(name, cache) or _download(name, cache))
    except LocalEntryNotFoundError:
        raise Unavailable("huggingface.co cannot be reached.") from None
    except (HFValidationError, RepositoryNotFoundError):
        raise Unavailable(_UNKNOWN) from None


def _files_in(folder: Path) -> ModelFiles:
    def find(file: str) -> Path | None:
        return folder / file if (folder / file).is_file() else None

    weights = next(filter(find, _WEIGHTS), None)
    if weights is None:
        raise Unavailable(_NO_WEIGHTS)
    if not find(_TOKENIZER):
        raise Unavailable(f"It has no {_TOKENIZER}.")
    return ModelFiles(
        folder / weights, find(_OVERFLOW.format(weights)), folder / _TOKENIZER, find(_POOLING)
    )


def _downloaded(name: str, cache: Path | None) -> Path | None:
    """Return the cached model's folder, if complete, so that a start needs no network."""
    tokenizer = try_to_load_from_cache(name, _TOKENIZER, cache_dir=cache)
    if not isinstance(tokenizer, str):
        return None
    folder = Path(tokenizer).parent
    return folder if any((folder / file).is_file() for file in _WEIGHTS) else None


def _download(name: str, cache: Path | None) -> Path:
    def fetch(file: str) -> str | None:
        try:
            return hf_hub_download(name, file, cache_dir=cache)
        except RemoteEntryNotFoundError:
            return None
        except LocalEntryNotFoundError as error:
            # A mirror's refusal lacks the hub's own header, and so is taken for an outage.
            cause = error.__cause__
            if isinstance(cause, HfHubHTTPError) and cause.response.status_code in (403, 404):
                return None
            raise

    weights = next(filter(fetch, _WEIGHTS), None)
    if weights is None:
        raise Unavailable(_NO_WEIGHTS if fetch("config.json") else _UNKNOWN)
    fetch(_OVERFLOW.format(weights))
    fetch(_POOLING)
    # Last, so that its presence marks a download as complete.
    if tokenizer := fetch(_TOKENIZER):
        return Path(tokenizer).parent
    raise Unavailable(f"It has no {_TOKENIZER}.")
