"""Products with quantized matrices against our own float32, and GPT-2 against NumPy."""

import functools
import operator
from collections.abc import Iterator

import numpy as np

import numpy_gpt2
import tensoryard as ty
from compute import ROUNDS, SETTLE_SECONDS, synced
from timing import Row, interleaved, wanted

SIDE = 8192
NEW_TOKENS = 64
PROMPT = "The quickest way to learn a language is"


def products() -> Iterator[Row]:
    with ty.local(device="cpu") as session:
        w = ty.random.normal((SIDE, SIDE), seed=0, dtype=ty.float32)
        matrices: dict[str, ty.Array | ty.Quantized] = {
            "float32": w,
            **{f"{bits} bits": ty.quantize(w, bits) for bits in (8, 4)},
        }
        for work, shape, target in [("gemv", (SIDE,), 2.5), ("8 rows @ q.T", (8, SIDE), 0)]:
            if not wanted(f"{work}, 8 bits, 4 bits, {SIDE}²"):
                continue
            x = ty.random.normal(shape, seed=1, dtype=ty.float32)
            contenders = {
                name: synced(session, functools.partial(operator.matmul, x, matrix.T))
                for name, matrix in matrices.items()
            }
            seconds = interleaved(ROUNDS, contenders, calls=5)
            plain = seconds.pop("float32")
            for name, ours in seconds.items():
                yield Row(f"{work}, {name}, {SIDE}²", ours, "our float32", plain, target)


def generation() -> Iterator[Row]:
    """Downloads distilgpt2, at its first run. The times include reading the prompt."""
    if not wanted("a token of distilgpt2"):
        return
    from generate import Model, publish
    from gpt2_files import Vocabulary, read_config, read_weights

    folder = numpy_gpt2.download(numpy_gpt2.DISTILGPT2)
    config, prompt = read_config(folder), Vocabulary(folder).encode(PROMPT)
    weights = {name: np.array(mapped) for name, mapped in read_weights(folder).items()}
    with ty.local(device="cpu") as session:

        def run(model: Model) -> object:
            return model.generate(session.put(prompt), NEW_TOKENS).numpy()

        contenders = {
            "NumPy": functools.partial(numpy_gpt2.generate, weights, config, prompt, NEW_TOKENS)
        }
        ours = {
            name: functools.partial(
                run, Model(session.load_all(publish(session, folder, bits)), config)
            )
            for name, bits in [("float32", 32), ("8 bits", 8), ("4 bits", 4)]
        }
        seconds = interleaved(3, {**contenders, **ours}, settle=SETTLE_SECONDS)
    theirs = seconds.pop("NumPy") / NEW_TOKENS
    for name, total in seconds.items():
        each = total / NEW_TOKENS
        note = f"{1 / each:.0f} tokens a second, against {1 / theirs:.0f}"
        target = 2 if name == "8 bits" else 0
        yield Row(f"a token of distilgpt2, {name}", each, "NumPy", theirs, target, note=note)
