"""Continues prompts with GPT-2. Each prompt gets a process, and all share one copy of the weights.

The weights are stored in the daemon once, under names. Each process loads them, which copies
nothing, and generates its text in one compiled call that keeps a key-value cache.
"""

import argparse
import functools
import hashlib
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import tensoryard as ty
from gpt2_files import Vocabulary, find_folder, read_config, read_weights

PROMPTS = ["The quickest way to learn a language is", "Far out at sea, the"]

# For each layer, the keys and the values of all positions, each as (positions, heads, width).
Cache = list[tuple[ty.Array, ty.Array]]


def publish(session: ty.Session, folder: Path, bits: int) -> str:
    """Stores the weights, unless an earlier run has, and returns the prefix of their names."""
    file = (folder / "model.safetensors").resolve()
    identity = f"{file} {file.stat().st_size} {file.stat().st_mtime_ns}"
    prefix = f"gpt2/{hashlib.sha256(identity.encode()).hexdigest()[:12]}/{bits}/"
    if session.list(prefix):
        return prefix
    weights: dict[str, ty.Array | ty.Quantized] = {}
    for name, values in read_weights(folder).items():
        # A layer's matrix has a column for each output, and products read rows.
        rows = values.T if name.startswith("h.") else values
        array = session.put(np.ascontiguousarray(rows, np.float32))
        is_multiplied = array.ndim == 2 and name != "wpe.weight"
        weights[prefix + name] = ty.quantize(array, bits) if is_multiplied and bits < 32 else array
    session.store(weights)
    return prefix


class Model:
    """The same code runs on arrays and on quantized matrices."""

    def __init__(self, weights: dict[str, Any], config: dict[str, Any]) -> None:
        self._weights = weights
        self._layers, self._heads = config["n_layer"], config["n_head"]
        self._head_width = config["n_embd"] // self._heads
        self._epsilon = config["layer_norm_epsilon"]

    def _linear(self, name: str, x: ty.Array) -> Any:
        return x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalize(self, name: str, x: ty.Array) -> Any:
        centred = x - ty.mean(x, axis=-1, keepdims=True)
        spread = ty.sqrt(ty.mean(centred * centred, axis=-1, keepdims=True) + self._epsilon)
        return centred / spread * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]

    def _attend(self, queries: ty.Array, keys: ty.Array, values: ty.Array, seen: ty.Array) -> Any:
        queries, keys, values = (ty.moveaxis(each, 1, 0) for each in (queries, keys, values))
        scores = ty.where(seen, queries @ keys.mT / math.sqrt(self._head_width), -math.inf)
        shares = ty.exp(scores - ty.max(scores, axis=-1, keepdims=True))
        mixed = shares @ values / ty.sum(shares, axis=-1, keepdims=True)
        return ty.reshape(ty.moveaxis(mixed, 0, 1), (-1, self._heads * self._head_width))

    def empty_cache(self, length: int) -> Cache:
        zeros = functools.partial(
            ty.zeros, (length, self._heads, self._head_width), dtype=ty.float32
        )
        return [(zeros(), zeros()) for _ in range(self._layers)]

    def states(self, tokens: ty.Array, positions: ty.Array, cache: Cache) -> Any:
        """The last layer's output for tokens at these positions, which it adds to the cache."""
        x = self._weights["wte.weight"][tokens] + self._weights["wpe.weight"][positions]
        seen = ty.arange(len(cache[0][0])) <= positions[:, None]
        for layer, (keys, values) in enumerate(cache):
            at = f"h.{layer}."
            parts = self._linear(at + "attn.c_attn", self._normalize(at + "ln_1", x))
            parts = ty.reshape(parts, (-1, 3, self._heads, self._head_width))
            keys[positions], values[positions] = parts[:, 1], parts[:, 2]
            x = x + self._linear(at + "attn.c_proj", self._attend(parts[:, 0], keys, values, seen))
            h = self._linear(at + "mlp.c_fc", self._normalize(at + "ln_2", x))
            h = 0.5 * h * (1 + ty.tanh(math.sqrt(2 / math.pi) * (h + 0.044715 * h * h * h)))
            x = x + self._linear(at + "mlp.c_proj", h)
        return self._normalize("ln_f", x)

    def logits(self, states: ty.Array) -> Any:
        return states @ self._weights.get("lm_head.weight", self._weights["wte.weight"]).T

    @ty.compile
    def generate(self, prompt: ty.Array, count: int) -> ty.Array:
        """The prompt's tokens, and then the likeliest next one, `count` times over."""
        given, length = len(prompt), len(prompt) + int(count)
        cache = self.empty_cache(length)
        first = ty.argmax(self.logits(self.states(prompt, ty.arange(given), cache)[-1]))
        tokens = ty.concat([prompt, ty.full(length - given, first)])

        def step(i: ty.Array, state: tuple[ty.Array, Cache]) -> tuple[ty.Array, Cache]:
            tokens, cache = state
            position = i + ty.arange(1)
            tokens[i + 1] = ty.argmax(
                self.logits(self.states(tokens[position], position, cache)[0])
            )
            return tokens, cache

        return ty.fori_loop(given, length - 1, step, (tokens, cache))[0]


def work(
    address: str, prefix: str, config: dict[str, Any], count: int, prompt: list[int]
) -> list[int]:
    """Runs in a process of its own, which never opens the checkpoint."""
    with ty.connect(address) as session:
        model = Model(session.load_all(prefix), config)
        tokens: list[int] = model.generate(session.put(prompt), count).numpy().tolist()
        return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder, or a Hugging Face model: distilbert/distilgpt2")
    parser.add_argument("prompts", nargs="*", default=PROMPTS, metavar="prompt")
    parser.add_argument("--bits", type=int, choices=[32, 8, 4], default=32, help="of each weight")
    parser.add_argument("--tokens", type=int, default=32, help="how many to add to each prompt")
    parser.add_argument("--address", help="a daemon, which keeps the weights for later runs")
    arguments = parser.parse_intermixed_args()

    folder = find_folder(arguments.model)
    config, vocabulary = read_config(folder), Vocabulary(folder)
    prompts = [vocabulary.encode(prompt) for prompt in arguments.prompts]
    if not all(prompts):
        parser.error("a prompt cannot be empty")
    room = config["n_positions"] - max(map(len, prompts))
    if room < 1:
        parser.error(f"a prompt must have fewer than the model's {config['n_positions']} tokens")
    if not 1 <= arguments.tokens <= room:
        parser.error(f"--tokens must be at least 1, and the model has room for {room}")

    with ty.connect(arguments.address) if arguments.address else ty.local() as session:
        prefix = publish(session, folder, arguments.bits)
        task = functools.partial(work, session.address, prefix, config, arguments.tokens)
        # A session does not survive a fork.
        with ProcessPoolExecutor(len(prompts), multiprocessing.get_context("spawn")) as processes:
            for tokens in processes.map(task, prompts):
                print(repr(vocabulary.decode(tokens)))


if __name__ == "__main__":
    main()
