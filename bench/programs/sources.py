"""A dozen programs, each written once for any array library.

Each takes the library's functions as `xp`, and a `loop` that works as `ty.fori_loop` does. Eager
runs and the peers get a plain Python loop.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Loop = Callable[[int, int, Callable[[Any, Any], Any], Any], Any]


def python_loop(start: int, stop: int, body: Callable[[Any, Any], Any], state: Any) -> Any:
    for i in range(start, stop):
        state = body(i, state)
    return state


@dataclass(frozen=True)
class Program:
    name: str
    run: Callable[..., Any]
    # Makes the operands. Tests divide the largest sizes by the number that it is given.
    operands: Callable[[int], list[Any]]
    # Whether it must be as fast as NumPy once it is compiled. JAX is then timed beside it.
    has_target: bool = False


def _normal(*shape: int, dtype: Any = np.float64) -> Any:
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def _weights(*shape: int) -> Any:
    return _normal(*shape, dtype=np.float32) / np.float32(shape[0] ** 0.5)


def _conjugate_gradient(xp: Any, loop: Loop, a: Any, b: Any) -> Any:
    def step(i: Any, state: Any) -> Any:
        x, residual, direction, squared = state
        image = a @ direction
        length = squared / (direction @ image)
        residual = residual - length * image
        new = residual @ residual
        return x + length * direction, residual, residual + new / squared * direction, new

    return loop(0, 200, step, (b * 0, b, b, b @ b))[0]


def _definite(n: int) -> Any:
    root = _normal(n, n)
    return root @ root.T + np.eye(n) * 500 / n


def _gradient_descent(xp: Any, loop: Loop, x: Any, y: Any, w: Any) -> Any:
    def step(i: Any, w: Any) -> Any:
        chances = 1 / (1 + xp.exp(-(x @ w)))
        return w - 1e-4 * (x.T @ (chances - y))

    return loop(0, 100, step, w)


def _kalman(xp: Any, loop: Loop, f: Any, h: Any, q: Any, r: Any, readings: Any) -> Any:
    def step(i: Any, state: Any) -> Any:
        x, p = state
        x, p = f @ x, f @ p @ f.T + q
        gain = p @ h.T @ xp.linalg.inv(h @ p @ h.T + r)
        return x + gain @ (readings[i] - h @ x), p - gain @ h @ p

    return loop(0, readings.shape[0], step, (f[0] * 0, q))[0]


def _kalman_operands(shrink: int) -> list[Any]:
    motion = np.eye(6) + np.eye(6, k=3) / 10
    return [motion, np.eye(3, 6), np.eye(6) / 100, np.eye(3), _normal(2000 // shrink, 3)]


def _k_means(xp: Any, loop: Loop, points: Any, numbers: Any) -> Any:
    def step(i: Any, centres: Any) -> Any:
        distances = xp.sum(centres * centres, axis=1) - 2 * (points @ centres.T)
        members = xp.astype(xp.argmin(distances, axis=1)[:, None] == numbers, points.dtype)
        return members.T @ points / xp.sum(members, axis=0)[:, None]

    return loop(0, 5, step, points[: numbers.shape[0]])


def _layer_norm(xp: Any, x: Any) -> Any:
    spread = xp.var(x, axis=-1, keepdims=True)
    return (x - xp.mean(x, axis=-1, keepdims=True)) / xp.sqrt(spread + 1e-5)


def _softmax(xp: Any, x: Any) -> Any:
    grown = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return grown / xp.sum(grown, axis=-1, keepdims=True)


def _transformer(xp: Any, loop: Loop, x: Any, mixing: Any, out: Any, up: Any, down: Any) -> Any:
    heads = xp.reshape(_layer_norm(xp, x) @ mixing, (x.shape[0], 3, 8, 64))
    q, k, v = (xp.permute_dims(heads[:, part], (1, 0, 2)) for part in range(3))
    attended = _softmax(xp, q @ k.mT / 8) @ v
    x = x + xp.reshape(xp.permute_dims(attended, (1, 0, 2)), x.shape) @ out
    h = _layer_norm(xp, x) @ up
    return x + (0.5 * h * (1 + xp.tanh(0.7978846 * (h + 0.044715 * h * h * h)))) @ down


def _transformer_operands(shrink: int) -> list[Any]:
    sizes = [(512, 1536), (512, 512), (512, 2048), (2048, 512)]
    return [_normal(512 // shrink, 512, dtype=np.float32), *(_weights(*size) for size in sizes)]


def _training(xp: Any, loop: Loop, x: Any, labels: Any, first: Any, second: Any) -> Any:
    def step(i: Any, weights: Any) -> Any:
        first, second = weights
        hidden = xp.tanh(x @ first)
        errors = (_softmax(xp, hidden @ second) - labels) / x.shape[0]
        back = errors @ second.T * (1 - hidden * hidden)
        return first - 0.1 * (x.T @ back), second - 0.1 * (hidden.T @ errors)

    return loop(0, 10, step, (first, second))[1]


def _training_operands(shrink: int) -> list[Any]:
    labels = np.eye(10, dtype=np.float32)[np.arange(512 // shrink) % 10]
    x = _normal(512 // shrink, 784, dtype=np.float32)
    return [x, labels, _weights(784, 256), _weights(256, 10)]


def _jacobi(xp: Any, loop: Loop, grid: Any) -> Any:
    def step(i: Any, u: Any) -> Any:
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) * 0.25
        return u

    return loop(0, 20, step, grid + 0)


def _heat(xp: Any, loop: Loop, grid: Any) -> Any:
    def step(i: Any, u: Any) -> Any:
        around = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
        around = around + u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2]
        u[1:-1, 1:-1, 1:-1] += 0.1 * (around - 6 * u[1:-1, 1:-1, 1:-1])
        return u

    return loop(0, 10, step, grid + 0)


def _n_body(xp: Any, loop: Loop, places: Any, masses: Any) -> Any:
    def step(i: Any, state: Any) -> Any:
        places, speeds = state
        apart = places[None] - places[:, None]
        squared = xp.sum(apart * apart, axis=-1) + 0.01
        pulls = masses / (squared * xp.sqrt(squared))
        speeds = speeds + 0.01 * xp.sum(apart * pulls[:, :, None], axis=1)
        return places + 0.01 * speeds, speeds

    return loop(0, 5, step, (places, places * 0))[0]


def _vorticity(xp: Any, loop: Loop, field: Any, across: Any, down: Any, smoothing: Any) -> Any:
    inverse = 1 / (1e-9 - across * across - down * down)

    def step(i: Any, spectrum: Any) -> Any:
        stream = spectrum * inverse
        u, v = xp.fft.irfftn(down * stream), xp.fft.irfftn(-across * stream)
        carried = u * xp.fft.irfftn(across * spectrum) + v * xp.fft.irfftn(down * spectrum)
        return (spectrum - 0.01 * xp.fft.rfftn(carried)) * smoothing

    return xp.fft.irfftn(loop(0, 10, step, xp.fft.rfftn(field)))


def _vorticity_operands(shrink: int) -> list[Any]:
    n = 512 // shrink
    across, down = np.fft.rfftfreq(n, 1 / n), np.fft.fftfreq(n, 1 / n)[:, None]
    return [_normal(n, n), 1j * across, 1j * down, np.exp(-(across**2 + down**2) / n**2 * 40)]


def _option_price(xp: Any, loop: Loop, shocks: Any) -> Any:
    def step(i: Any, state: Any) -> Any:
        price, total = state
        price = price * xp.exp(0.001 + 0.05 * shocks[i])
        return price, total + price

    _, total = loop(0, shocks.shape[0], step, (shocks[0] * 0 + 100, shocks[0] * 0))
    gain = total / shocks.shape[0] - 100
    return xp.mean(xp.where(gain > 0, gain, 0.0))


def _mandelbrot(xp: Any, loop: Loop, c: Any) -> Any:
    def step(i: Any, state: Any) -> Any:
        z, counts = state
        is_inside = xp.abs(z) < 2
        return xp.where(is_inside, z * z + c, z), counts + is_inside

    return loop(0, 30, step, (c * 0, xp.real(c) * 0))[1]


def _plane(n: int) -> Any:
    return np.linspace(-2, 0.6, n) + 1j * np.linspace(-1.2, 1.2, n)[:, None]


PROGRAMS = [
    Program(
        "conjugate gradient, 500x500, 200 steps",
        _conjugate_gradient,
        lambda shrink: [_definite(500 // shrink), _normal(500 // shrink)],
        has_target=True,
    ),
    Program(
        "gradient descent, 10000x50, 100 steps",
        _gradient_descent,
        lambda shrink: [
            _normal(10_000 // shrink, 50),
            1.0 * (_normal(10_000 // shrink) > 0),
            np.zeros(50),
        ],
        has_target=True,
    ),
    Program("Kalman filter, 6 states, 2000 steps", _kalman, _kalman_operands, has_target=True),
    Program(
        "k-means, 200000x16 in 32 clusters, 5 steps",
        _k_means,
        lambda shrink: [_normal(200_000 // shrink**2, 16), np.arange(32)],
    ),
    Program("transformer block, 512 tokens of 512", _transformer, _transformer_operands),
    Program("training a perceptron, 512x784, 10 steps", _training, _training_operands),
    Program(
        "Jacobi stencil, 1024x1024, 20 steps",
        _jacobi,
        lambda shrink: [_normal(*[1024 // shrink] * 2)],
    ),
    Program(
        "heat stencil, 128x128x128, 10 steps", _heat, lambda shrink: [_normal(*[128 // shrink] * 3)]
    ),
    Program(
        "n-body, 1000 bodies, 5 steps",
        _n_body,
        lambda shrink: [_normal(1000 // shrink, 3), _normal(1000 // shrink) ** 2 / 1000],
    ),
    Program("spectral flow, 512x512, 10 steps", _vorticity, _vorticity_operands),
    Program(
        "option price, 200000 paths of 50",
        _option_price,
        lambda shrink: [_normal(50, 200_000 // shrink**2)],
    ),
    Program(
        "Mandelbrot set, 512x512, 30 steps", _mandelbrot, lambda shrink: [_plane(512 // shrink)]
    ),
]
PROGRAMS_BY_NAME = {program.name: program for program in PROGRAMS}
