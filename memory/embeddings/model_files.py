"""Finding an ONNX model's files, in a folder or on the Hugging Face hub."""

from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
)

from memory.embeddings.embedding import Unavailable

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


def find_model(name: str, cache: Path | None) -> ModelFiles:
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
    """A model that is here is never looked up again, so a start needs no network."""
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
