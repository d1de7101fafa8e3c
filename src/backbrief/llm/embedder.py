"""Turns text into vectors, in this process. The only thing that it ever fetches is the model."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from backbrief.schemas.errors import UnavailableError

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_REQUIRED = ("config.json", "tokenizer.json")
_FILES = [*_REQUIRED, "tokenizer_config.json", "special_tokens_map.json", *_WEIGHTS]
_BATCH = 32


def embed(model: str | Path, pooling: str, downloads: Path, texts: Sequence[str]) -> list[list[float]]:
    """Returns a vector for each text. `model` is a name on Hugging Face, or a folder."""
    return [vector.tolist() for vector in _load(model, pooling, downloads).embed(list(texts), batch_size=_BATCH)]


@cache
def _load(model: str | Path, pooling: str, downloads: Path) -> Any:
    try:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
    except ImportError as error:
        raise UnavailableError("Embeddings need an extra: pip install 'backbrief[embeddings]'.") from error
    folder = model if isinstance(model, Path) else _download(model, downloads)
    weights = _weights_in(folder)
    if weights is None or not all((folder / name).is_file() for name in _REQUIRED):
        raise UnavailableError(f"{model} is no embedding model: it needs {', '.join(_REQUIRED)} and {_WEIGHTS[0]}.")
    # fastembed keeps one list of models for the process, and refuses a name that is on it.
    name = f"backbrief/{len(TextEmbedding.list_supported_models())}"
    size = json.loads((folder / "config.json").read_bytes()).get("hidden_size", 0)
    source = ModelSource(hf=str(model))
    TextEmbedding.add_custom_model(name, PoolingType(pooling.upper()), True, source, size, model_file=weights)
    return TextEmbedding(name, cache_dir=str(downloads), specific_model_path=str(folder), threads=2)


def _weights_in(folder: Path) -> str | None:
    return next((name for name in _WEIGHTS if (folder / name).is_file()), None)


def _download(name: str, downloads: Path) -> Path:
    """Downloads a model once. One that is here is used without a word to the hub."""
    from huggingface_hub import snapshot_download

    folder = downloads / name.replace("/", "--")
    if not (done := folder / ".complete").exists():
        try:
            snapshot_download(name, local_dir=folder, allow_patterns=_FILES)
        except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
            advice = "Check embeddings.model, or give the path of a folder that holds the model."
            raise UnavailableError(f"Cannot download {name} ({type(error).__name__}). {advice}") from error
        done.touch()
    return folder
