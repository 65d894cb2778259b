"""Finds a GPT-2 model's folder, and reads its checkpoint and its vocabulary."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

FILES = ["config.json", "model.safetensors", "vocab.json", "merges.txt"]
DTYPES = {"F64": np.float64, "F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}


def find_folder(model: str) -> Path:
    """The folder of that name, or else Hugging Face's local copy of the model of that name."""
    folder = Path(model)
    if not folder.is_dir():
        try:
            import huggingface_hub
        except ImportError:
            raise SystemExit(
                f"{model} is not a folder, and downloading a model needs the package "
                "huggingface_hub; install it, or run this through tools/with_models.sh"
            ) from None
        folder = Path(huggingface_hub.snapshot_download(model, allow_patterns=FILES))
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise SystemExit(f"{model} lacks {', '.join(missing)}")
    return folder


def read_config(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = json.loads((folder / "config.json").read_text())
    usual = {
        "model_type": "gpt2",
        "activation_function": "gelu_new",
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
    }
    for key, value in usual.items():
        if config.get(key, value) != value:
            raise SystemExit(f"this runs only models whose {key} is {value}, got {config[key]}")
    return config


def read_weights(folder: Path) -> dict[str, Any]:
    """The parameters, mapped from the file. Old checkpoints also hold masks, which are left out."""
    data = np.memmap(folder / "model.safetensors", np.uint8, "r").view(np.ndarray)
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    weights = {}
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__" and not name.endswith((".attn.bias", ".attn.masked_bias")):
            first, end = entry["data_offsets"]
            values = data[start + first : start + end].view(DTYPES[entry["dtype"]])
            weights[name.removeprefix("transformer.")] = values.reshape(entry["shape"])
    return weights


class Vocabulary:
    """GPT-2's byte-pair encoding, in whose files each byte is spelled as a visible character."""

    # A contraction; or letters, digits or other marks with the space before them; or white space.
    _WORD = re.compile(r"'(?:[stmd]|re|ve|ll)| ?(?:[^\W\d_]+|\d+|(?:[^\w\s]|_)+)|\s+(?!\S)|\s+")

    def __init__(self, folder: Path) -> None:
        self._numbers: dict[str, int] = json.loads((folder / "vocab.json").read_text("utf-8"))
        self._pieces = {number: piece for piece, number in self._numbers.items()}
        merges = (folder / "merges.txt").read_text("utf-8").split("\n")
        self._ranks = {tuple(line.split(" ")): rank for rank, line in enumerate(merges)}
        spare = itertools.count(256)
        self._letters = [
            chr(byte if chr(byte).isprintable() and byte != ord(" ") else next(spare))
            for byte in range(256)
        ]

    def encode(self, text: str) -> list[int]:
        words = self._WORD.findall(text)
        return [self._numbers[piece] for word in words for piece in self._split(word)]

    def decode(self, tokens: list[int]) -> str:
        spelled = "".join(self._pieces[token] for token in tokens)
        return bytes(map(self._letters.index, spelled)).decode(errors="replace")

    def _split(self, word: str) -> list[str]:
        """Starts from bytes, and keeps joining the two neighbours whose merge is listed first."""
        pieces = [self._letters[byte] for byte in word.encode()]
        while True:
            pairs = enumerate(itertools.pairwise(pieces))
            joins = [(self._ranks[pair], at) for at, pair in pairs if pair in self._ranks]
            if not joins:
                return pieces
            _, at = min(joins)
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
