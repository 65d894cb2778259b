"""GPT-2 in NumPy alone: the reference for examples/generate.py, and its peer in the benchmark."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

WITH_MODELS = Path(__file__).resolve().parent.parent / "tools/with_models.sh"
DISTILGPT2 = "distilbert/distilgpt2"


def download(model: str) -> Path:
    """The folder of a Hugging Face model."""
    code = "import sys, gpt2_files; print(gpt2_files.find_folder(sys.argv[1]))"
    return Path(subprocess.check_output([WITH_MODELS, "-c", code, model], text=True).strip())


class Reader:
    """Reads one text, a stretch at a time, and keeps the keys and values of what it has read."""

    def __init__(self, weights: Mapping[str, Any], config: Mapping[str, Any], length: int) -> None:
        self._weights, self._config, self._read = weights, config, 0
        heads = config["n_head"]
        shape = (config["n_layer"], 2, heads, length, config["n_embd"] // heads)
        self._memory = np.empty(shape, weights["wte.weight"].dtype)

    def _pair(self, name: str) -> tuple[Any, Any]:
        return self._weights[name + ".weight"], self._weights[name + ".bias"]

    def _dense(self, x: Any, name: str) -> Any:
        matrix, bias = self._pair(name)
        return x @ matrix + bias

    def _norm(self, x: Any, name: str) -> Any:
        gain, bias = self._pair(name)
        variance = x.var(-1, keepdims=True) + self._config["layer_norm_epsilon"]
        return gain * (x - x.mean(-1, keepdims=True)) / np.sqrt(variance) + bias

    def read(self, tokens: Sequence[int]) -> Any:
        """The final state after each of the tokens."""
        count, start, end = len(tokens), self._read, self._read + len(tokens)
        self._read = end
        x = self._weights["wte.weight"][list(tokens)] + self._weights["wpe.weight"][start:end]
        future = np.triu(np.full((count, end), -np.inf, x.dtype), start + 1)
        for layer, memory in enumerate(self._memory):
            qkv = self._dense(self._norm(x, f"h.{layer}.ln_1"), f"h.{layer}.attn.c_attn")
            qkv = qkv.reshape(count, 3, self._config["n_head"], -1).transpose(1, 2, 0, 3)
            memory[:, :, start:end] = qkv[1:]
            keys, values = memory[:, :, :end]
            scores = qkv[0] @ keys.mT * keys.shape[-1] ** -0.5 + future
            odds = np.exp(scores - scores.max(-1, keepdims=True))
            heads = (odds / odds.sum(-1, keepdims=True)) @ values
            x += self._dense(heads.swapaxes(0, 1).reshape(count, -1), f"h.{layer}.attn.c_proj")
            u = self._dense(self._norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc")
            gate = np.tanh((2 / np.pi) ** 0.5 * u * (1 + 0.044715 * u * u))
            x += self._dense(u * (gate + 1) / 2, f"h.{layer}.mlp.c_proj")
        return self._norm(x, "ln_f")


def logits(weights: Mapping[str, Any], config: Mapping[str, Any], tokens: Sequence[int]) -> Any:
    """Of the token after each one."""
    return Reader(weights, config, len(tokens)).read(tokens) @ weights["wte.weight"].T


def generate(
    weights: Mapping[str, Any], config: Mapping[str, Any], prompt: Sequence[int], count: int
) -> list[int]:
    """The prompt, and the `count` tokens that greedy decoding adds."""
    reader, tokens, unread = Reader(weights, config, len(prompt) + count), list(prompt), prompt
    for _ in range(count):
        unread = [int(np.argmax(weights["wte.weight"] @ reader.read(unread)[-1]))]
        tokens += unread
    return tokens
