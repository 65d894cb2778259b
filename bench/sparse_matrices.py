"""Sparse matrices against SciPy: products, the truncated SVD and conjugate gradient."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import tensoryard as ty
from compute import ROUNDS, SETTLE_SECONDS, synced
from conjugate_gradient import TOLERANCE, solve
from timing import Row, interleaved, wanted

ROWS = 100_000
RANK = 6
STEPS = 300


def _scattered(columns: int, entries: int, dtype: Any, normal: bool = False) -> Any:
    """Its singular values lie close together, which is the hard case."""
    rng = np.random.default_rng(0)
    return scipy.sparse.random_array(
        (ROWS, columns),
        density=entries / ROWS / columns,
        format="csr",
        dtype=dtype,
        rng=rng,
        data_sampler=rng.standard_normal if normal else None,
    )


def _word_counts(words: int, length: int) -> Any:
    """Documents whose words follow Zipf's law."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(10, words + 10)
    drawn = rng.choice(words, ROWS * length, p=frequencies / frequencies.sum()).astype(np.int32)
    documents = np.arange(ROWS, dtype=np.int32).repeat(length)
    return scipy.sparse.csr_array((np.ones(len(drawn)), (documents, drawn)), (ROWS, words))


_FACTORED: dict[str, Callable[[], Any]] = {
    "100000x20000, 2M uniform values": lambda: _scattered(20_000, 2_000_000, np.float64),
    "100000x20000, 2M uniform float32": lambda: _scattered(20_000, 2_000_000, np.float32),
    "100000², 1M normal values": lambda: _scattered(ROWS, 1_000_000, np.float64, normal=True),
    "100000x50000, 5M word counts": lambda: _word_counts(50_000, 50),
}


def _memory(session: ty.Session, a: ty.sparse.CSR) -> str:
    peak = session.stats()["memory"]["cpu"]["peak_bytes"]
    return f"peak {peak / 2**20:.1f} MiB for a matrix of {a.nbytes / 2**20:.1f}"


def _residual(m: Any, u: Any, s: Any, vh: Any) -> float:
    """The largest of any triplet, in either direction, over its singular value."""
    u, s, v = (np.asarray(each, np.float64) for each in (u, s, vh.T))
    errors = (np.linalg.norm(each, axis=0) / s for each in (m @ v - u * s, m.T @ u - v * s))
    return float(max(map(np.max, errors)))


def _race_svd(work: str, m: Any) -> Row:
    with ty.local(device="cpu") as session:
        a = ty.sparse.csr(m)
        ours = synced(session, lambda: ty.linalg.truncated_svd(a, RANK))
        theirs = functools.partial(scipy.sparse.linalg.svds, m, RANK, rng=0)
        factors, reference = ours(), theirs()
        difference = np.max(np.abs(factors.S.numpy() / np.sort(reference[1])[::-1] - 1))
        assert difference < 100 * np.finfo(m.dtype).eps, f"{work}: values differ by {difference}"
        note = (
            f"values within {difference:.0e} of svds's; residual {_residual(m, *factors):.0e}, "
            f"against {_residual(m, *reference):.0e}; {_memory(session, a)}"
        )
        seconds = interleaved(3, {"ours": ours, "svds": theirs}, settle=SETTLE_SECONDS)
    return Row(work, seconds["ours"], "SciPy's svds", seconds["svds"], 1.5, note=note)


def _race_conjugate_gradient(work: str, side: int) -> Row:
    """Both sides test for convergence at each step, and neither reaches it."""
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    m = scipy.sparse.kronsum(line, line, format="csr")
    b = np.random.default_rng(0).standard_normal(side**2)
    with ty.local(device="cpu") as session:
        a, resident = ty.sparse.csr(m), session.put(b)
        ours = synced(session, lambda: solve(a, resident, STEPS)[0])
        theirs = functools.partial(scipy.sparse.linalg.cg, m, b, rtol=TOLERANCE, maxiter=STEPS)
        x, steps = theirs()
        assert steps == STEPS
        assert np.linalg.norm(ours().numpy() - x) < 1e-8 * np.linalg.norm(x)
        note = _memory(session, a)
        rounds = 3 if side >= 1000 else ROUNDS
        seconds = interleaved(rounds, {"ours": ours, "cg": theirs}, settle=SETTLE_SECONDS)
    return Row(work, seconds["ours"], "SciPy's cg", seconds["cg"], 1.2, note=note)


# Each takes the matrix, a vector as long as its rows, one as long as its columns, and a matrix.
_SINGLE_OPS: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "a @ x": lambda a, x, y, block: a @ x,
    "a.T @ y": lambda a, x, y, block: a.T @ y,
    "a.T @ 16 columns": lambda a, x, y, block: a.T @ block,
    "a.sum(axis=0)": lambda a, x, y, block: a.sum(axis=0),
    "a.sum(axis=1)": lambda a, x, y, block: a.sum(axis=1),
    "2 * a": lambda a, x, y, block: 2 * a,
    "a.T.tocsr()": lambda a, x, y, block: a.T.tocsr(),
}


def _race_single_ops() -> Iterator[Row]:
    works = {f"{name}, 100000x20000, 2M values": op for name, op in _SINGLE_OPS.items()}
    if not any(map(wanted, works)):
        return
    m, rng = _scattered(20_000, 2_000_000, np.float64), np.random.default_rng(1)
    dense = [rng.standard_normal(shape) for shape in (20_000, ROWS, (ROWS, 16))]
    with ty.local(device="cpu") as session:
        resident = [ty.sparse.csr(m), *map(session.put, dense)]
        for work in filter(wanted, works):
            ours = synced(session, functools.partial(works[work], *resident))
            theirs = functools.partial(works[work], m, *dense)
            seconds = interleaved(ROUNDS, {"ours": ours, "SciPy": theirs}, calls=5)
            yield Row(work, seconds["ours"], "SciPy", seconds["SciPy"])


def against_scipy() -> Iterator[Row]:
    for name, make in _FACTORED.items():
        if wanted(work := f"rank-{RANK} SVD, {name}"):
            yield _race_svd(work, make())
    for side in (100, 317, 1000):
        if wanted(work := f"conjugate gradient, {side**2} unknowns, {STEPS} steps"):
            yield _race_conjugate_gradient(work, side)
    yield from _race_single_ops()
