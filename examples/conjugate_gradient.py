"""Solves Poisson's equation on a grid by conjugate gradient, with everything in the daemon.

Usage: conjugate_gradient.py [ADDRESS]. The sparse matrix is sent once. Steps are queued without
waiting, and one number comes back after every twenty.
"""

import sys

import scipy.sparse

import tensoryard as ty

SIDE = 200


def solve(a: ty.sparse.CSR, b: ty.Array, tolerance: float = 1e-10) -> tuple[ty.Array, int]:
    """For a symmetric, positive definite matrix. Also returns how many steps it took."""
    x, residual, direction = ty.zeros_like(b), b, b
    squared = start = ty.dot(b, b)
    steps = 0
    while steps % 20 or squared > tolerance**2 * start:
        image = a @ direction
        length = squared / ty.dot(direction, image)
        x = x + length * direction
        residual = residual - length * image
        previous, squared = squared, ty.dot(residual, residual)
        direction = residual + squared / previous * direction
        steps += 1
    return x, steps


def main() -> None:
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(SIDE, SIDE))
    with ty.connect(sys.argv[1]) if sys.argv[1:] else ty.local():
        laplacian = ty.sparse.csr(scipy.sparse.kronsum(line, line))
        truth = ty.random.normal(SIDE**2, seed=0)
        x, steps = solve(laplacian, laplacian @ truth)
        print(f"steps: {steps}")
        print(f"largest error: {float(ty.max(abs(x - truth))):.1e}")


if __name__ == "__main__":
    main()
