"""examples/generate.py, against GPT-2 in NumPy."""

import ast
import json
import string
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import scipy.special

import numpy_gpt2
import tensoryard as ty
from generate import PROMPTS, Model, publish
from gpt2_files import Vocabulary, read_config
from harness import ROOT

EXAMPLE = ROOT / "examples/generate.py"
PROSE = (
    "The harbour was quiet when the first boats came in. Their crews had been at sea for three "
    "days, and most of them wanted nothing more than a hot meal and a long sleep. On the quay, a "
    "woman with a notebook counted the boxes of fish as they were lifted out, and called the "
    "numbers to a boy who wrote them on a board. By eight o'clock the buyers had arrived from the "
    "city. They walked up and down the rows without saying much, because nobody wanted to be the "
    "first to name a price. It had been a poor season, and everyone knew that the winter would be "
    "hard. The older men said that they had seen worse years, but they could not agree on which "
    "ones. When the sale was over, the floor was washed, the doors were closed, and the town went "
    "back to its usual business until the next morning."
)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The folder of a random model, whose width is no multiple of a group."""
    folder, rng, width = tmp_path_factory.mktemp("gpt2"), np.random.default_rng(0), 72
    pieces = [*string.ascii_letters, ",", "Ġ", "he", "Ġt", "Ġthe"]
    shapes = {"wte.weight": (len(pieces), width), "wpe.weight": (64, width)}
    layers = {"ln_f": (width,)}
    for at in ("h.0.", "h.1."):
        layers |= {at + "ln_1": (width,), at + "ln_2": (width,)}
        layers |= {at + "attn.c_attn": (width, 3 * width), at + "attn.c_proj": (width, width)}
        layers |= {at + "mlp.c_fc": (width, 4 * width), at + "mlp.c_proj": (4 * width, width)}
    for name, shape in layers.items():
        shapes |= {name + ".weight": shape, name + ".bias": shape[-1:]}
    weights = {
        f"transformer.{name}": np.float32(
            rng.normal("ln_" in name and "weight" in name, 0.2, shape)
        )
        for name, shape in shapes.items()
    }
    weights["transformer.h.0.attn.bias"] = np.ones((1, 1, 64, 64), bool)
    safetensors.numpy.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    config = {"n_embd": width, "n_head": 3, "n_layer": 2, "n_positions": 64}
    (folder / "config.json").write_text(json.dumps({**config, "layer_norm_epsilon": 1e-5}))
    (folder / "vocab.json").write_text(json.dumps({piece: n for n, piece in enumerate(pieces)}))
    (folder / "merges.txt").write_text("#version: 0.2\nh e\nĠ t\nĠt he\n", "utf-8")
    return folder


@pytest.fixture(scope="module")
def distilgpt2():
    return numpy_gpt2.download(numpy_gpt2.DISTILGPT2)


def reference_weights(folder):
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    return {name.removeprefix("transformer."): np.float64(each) for name, each in weights.items()}


def reference_texts(folder, weights, count):
    config, vocabulary = read_config(folder), Vocabulary(folder)
    return [
        vocabulary.decode(numpy_gpt2.generate(weights, config, vocabulary.encode(prompt), count))
        for prompt in PROMPTS
    ]


def printed_texts(*arguments, python=sys.executable):
    printed = subprocess.check_output([python, EXAMPLE, *arguments], text=True)
    return [ast.literal_eval(line) for line in printed.splitlines()]


def our_logits(session, folder, bits, tokens):
    model = Model(session.load_all(publish(session, folder, bits)), read_config(folder))
    cache = model.empty_cache(len(tokens))
    return model.logits(model.states(session.put(tokens), ty.arange(len(tokens)), cache)).numpy()


def test_the_vocabulary_merges_in_order_and_within_words(tiny):
    vocabulary = Vocabulary(tiny)
    tokens = vocabulary.encode("the the  tea,he")
    pieces = ["t", "he", " the", " ", " t", "e", "a", ",", "he"]
    assert [vocabulary.decode([token]) for token in tokens] == pieces


def test_the_logits_are_those_of_numpy(session, tiny):
    tokens = Vocabulary(tiny).encode(PROMPTS[0])
    expected = numpy_gpt2.logits(reference_weights(tiny), read_config(tiny), tokens)
    np.testing.assert_allclose(our_logits(session, tiny, 32, tokens), expected, atol=1e-4)


@pytest.mark.parametrize("bits", [32, 8, 4])
def test_two_processes_share_the_weights_and_generate_numpys_tokens(daemon, session, tiny, bits):
    texts = printed_texts(tiny, f"--address={daemon.unix}", f"--bits={bits}", "--tokens=20")
    stored = [(name, name.version) for name in session.list()]
    prefix, weights = publish(session, tiny, bits), reference_weights(tiny)
    assert [(name, name.version) for name in session.list()] == stored
    matrices = {n: q for n, q in session.load_all(prefix).items() if isinstance(q, ty.Quantized)}
    assert len(matrices) == (0 if bits == 32 else 9)
    for name, q in matrices.items():
        weights[name] = np.float64(ty.dequantize(q if name == "wte.weight" else q.T))
    assert texts == reference_texts(tiny, weights, 20)
    assert len(set(texts[0][-20:])) > 3, "a model that repeats one token would prove little"


def test_it_starts_a_daemon_of_its_own(tiny):
    assert printed_texts(tiny, "--tokens=1") == reference_texts(tiny, reference_weights(tiny), 1)


def test_what_it_cannot_run_is_named(tiny, tmp_path):
    for arguments, words in [
        ([tmp_path], "lacks config.json"),
        ([tiny, ""], "cannot be empty"),
        ([tiny, "a", "--tokens=64"], "room for 63"),
    ]:
        run = subprocess.run([sys.executable, EXAMPLE, *arguments], capture_output=True, text=True)
        assert run.returncode != 0
        assert words in run.stderr


@pytest.mark.slow
def test_distilgpt2_in_float32_gives_the_references_tokens(distilgpt2):
    assert Vocabulary(distilgpt2).encode("Hello world") == [15496, 995]
    texts = printed_texts(numpy_gpt2.DISTILGPT2, python=numpy_gpt2.WITH_MODELS)
    assert texts == reference_texts(distilgpt2, reference_weights(distilgpt2), 32)


@pytest.mark.slow
def test_distilgpt2_at_8_bits_keeps_its_perplexity(session, distilgpt2):
    tokens = Vocabulary(distilgpt2).encode(PROSE)

    def perplexity(logits):
        chances = scipy.special.log_softmax(np.float64(logits), axis=-1)
        return np.exp(-chances[np.arange(len(tokens) - 1), tokens[1:]].mean())

    exact = perplexity(
        numpy_gpt2.logits(reference_weights(distilgpt2), read_config(distilgpt2), tokens)
    )
    # A model that was read wrongly, on both sides alike, would be far worse than this.
    assert exact < 60
    assert perplexity(our_logits(session, distilgpt2, 8, tokens)) == pytest.approx(exact, rel=0.03)
