"""Solves Poisson's equation on a grid by conjugate gradient, with everything in the daemon.

Usage: conjugate_gradient.py [ADDRESS]. The sparse matrix is sent once, and the whole solver runs as
one compiled call.
"""

import sys
from typing import Any

import scipy.sparse

import tensoryard as ty

SIDE = 200
TOLERANCE = 1e-10

# The solution so far, its residual, the next direction, the residual's squared norm, and the steps.
State = tuple[ty.Array, ty.Array, ty.Array, ty.Array, Any]


@ty.compile
def solve(a: ty.sparse.CSR, b: ty.Array, most_steps: int = 10_000) -> tuple[ty.Array, ty.Array]:
    """For a symmetric, positive definite matrix. Also returns how many steps it took."""

    def step(state: State) -> State:
        x, residual, direction, squared, steps = state
        image = a @ direction
        length = squared / ty.dot(direction, image)
        residual = residual - length * image
        smaller = ty.dot(residual, residual)
        turned = residual + smaller / squared * direction
        return x + length * direction, residual, turned, smaller, steps + 1

    start = ty.dot(b, b)
    goal = TOLERANCE**2 * start
    first: State = (ty.zeros_like(b), b, b, start, 0)
    last = ty.while_loop(lambda now: (now[3] > goal) & (now[4] < most_steps), step, first)
    return last[0], last[4]


def main() -> None:
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(SIDE, SIDE))
    with ty.connect(sys.argv[1]) if sys.argv[1:] else ty.local():
        laplacian = ty.sparse.csr(scipy.sparse.kronsum(line, line))
        truth = ty.random.normal(SIDE**2, seed=0)
        x, steps = solve(laplacian, laplacian @ truth)
        print(f"steps: {int(steps)}")
        print(f"largest error: {float(ty.max(abs(x - truth))):.1e}")


if __name__ == "__main__":
    main()
