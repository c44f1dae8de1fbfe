"""Word vectors from a small language model, kept between runs."""

import io
import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from zipfile import BadZipFile

import numpy as np
from upath import UPath

from cogvox.digest import digest
from cogvox.errors import CogvoxError
from cogvox.fluency.extra import require
from cogvox.storage.files import locate, write_atomic

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MAX_TOKENS = 64
BATCH = 64
_BY_HASH = "hash:"

log = logging.getLogger(__name__)


class NoLanguageModel(CogvoxError):
    """The model can be neither found nor fetched."""


def word_vectors(texts: Sequence[str], *, folder: str | None = None) -> dict[str, np.ndarray]:
    """A unit vector for each text, whatever other texts come with it."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the hub is imported
    files = _model_files(folder)
    model, tokenizer = (file.read_bytes() for file in files)
    cache = _assets() / f"{digest(model, tokenizer)}.npz"
    if folder and not folder.startswith(_BY_HASH):
        with suppress(OSError):
            write_atomic(cache.with_suffix(".folder"), str(locate(folder)).encode())
    known = _cached(cache)
    names = {text: digest(text) for text in texts}  # so that the cache lists nobody's words
    if new := [text for text in texts if names[text] not in known]:
        known |= {names[text]: vector for text, vector in _embed(new, model, tokenizer).items()}
        content = io.BytesIO()
        np.savez(content, names=list(known), vectors=np.array(list(known.values())))
        with suppress(OSError):  # a read-only home costs only time
            write_atomic(cache, content.getvalue())
    return {text: known[names[text]] for text in texts}


def model_by_hash(folder: str) -> str:
    """What a saved model holds in place of the folder's path. `word_vectors` takes it too."""
    try:
        return _BY_HASH + _hash(_in_folder(locate(folder)))
    except NoLanguageModel:
        return _BY_HASH


def _model_files(folder: str | None) -> tuple[UPath, ...]:
    if not folder:
        return _from_hub()
    if not folder.startswith(_BY_HASH):
        return _in_folder(locate(folder))
    if not (wanted := folder.removeprefix(_BY_HASH)):
        raise NoLanguageModel("The saved model was trained without a language model.")
    with suppress(OSError, NoLanguageModel):  # where this machine last saw it
        files = _in_folder(locate((_assets() / f"{wanted}.folder").read_bytes().decode()))
        if _hash(files) == wanted:
            return files
    if _hash(fetched := _from_hub()) == wanted:
        return fetched
    raise NoLanguageModel(
        "The language model of training is not on this machine. Give a study file whose "
        "`model_folder` holds it."
    )


def _hash(files: Sequence[UPath]) -> str:
    return digest(*(file.read_bytes() for file in files))


def _assets() -> UPath:
    return locate(require("huggingface_hub.constants").HF_ASSETS_CACHE) / "cogvox"


def _in_folder(folder: UPath) -> tuple[UPath, UPath]:
    tokenizer = folder / "tokenizer.json"
    for model in (folder / "model.onnx", folder / "onnx" / "model.onnx"):
        if model.is_file() and tokenizer.is_file():
            return model, tokenizer
    raise NoLanguageModel(
        f"{folder} holds no language model; expected model.onnx and tokenizer.json, as in {MODEL}."
    )


def _from_hub() -> tuple[UPath, ...]:
    hub = require("huggingface_hub")
    names = ("onnx/model.onnx", "tokenizer.json")
    paths = [hub.try_to_load_from_cache(MODEL, name, revision=REVISION) for name in names]
    if not all(isinstance(path, str) for path in paths):
        log.warning(f"Fetching {MODEL} (90 MB) from the Hugging Face hub, once. No words are sent.")
        try:
            paths = [hub.hf_hub_download(MODEL, n, revision=REVISION, token=False) for n in names]
        except Exception as error:  # the hub passes on whatever its HTTP clients raise
            raise NoLanguageModel(
                f"The language model {MODEL} could not be fetched ({type(error).__name__}). "
                "Connect once, or copy its model.onnx and tokenizer.json into a folder and name "
                "that as `model_folder` (--model-folder)."
            ) from None
    return tuple(map(locate, paths))


def _cached(file: UPath) -> dict[str, np.ndarray]:
    try:
        with np.load(io.BytesIO(file.read_bytes())) as stored:
            return dict(zip(stored["names"].tolist(), stored["vectors"], strict=True))
    except (OSError, ValueError, EOFError, BadZipFile):
        return {}


def _embed(texts: Sequence[str], model: bytes, vocabulary: bytes) -> dict[str, np.ndarray]:
    """The mean of each text's token vectors. Texts of one length share a batch, unpadded."""
    runtime, tokenizers = require("onnxruntime"), require("tokenizers")
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        tokenizer = tokenizers.Tokenizer.from_str(vocabulary.decode())
    except Exception as error:  # neither library has a base class for its errors
        raise NoLanguageModel(f"The language model is damaged ({error}). Copy it again.") from None
    tokenizer.padding = tokenizer.truncation = None
    encoder = tokenizer.compile()
    by_length: dict[int, dict[str, list[int]]] = defaultdict(dict)
    for text in texts:
        tokens = list(encoder.encode(text).ids)[:MAX_TOKENS]
        by_length[len(tokens)][text] = tokens
    vectors: dict[str, np.ndarray] = {}
    for alike in by_length.values():
        for start in range(0, len(alike), BATCH):
            batch = list(alike)[start : start + BATCH]
            ids = np.array([alike[text] for text in batch], dtype=np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            states = session.run(None, {i.name: inputs[i.name] for i in session.get_inputs()})[0]
            pooled = states.mean(axis=1)
            vectors |= dict(
                zip(batch, pooled / np.linalg.norm(pooled, axis=1)[:, None], strict=True)
            )
    return vectors
