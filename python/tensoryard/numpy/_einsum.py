"""Einstein's summation, as views, sums and matrix products of two operands at a time."""

import math
import string
from typing import Any

import numpy as np

from tensoryard._errors import InvalidArgumentError
from tensoryard.numpy import _layout
from tensoryard.numpy._conversion import into, ours
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import ndarray
from tensoryard.numpy._products import merged_into_matrices

# An array, and a label for each of its axes. Those that `...` stands for are negative numbers.
Label = str | int
Term = tuple[Any, list[Label]]

# NumPy orders its numbered labels so.
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _as_text(operands: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """The subscripts and the arrays, also if each array is followed by a list of numbers."""
    if isinstance(operands[0], str):
        return operands[0].replace(" ", ""), operands[1:]

    def spelled(numbers: Any) -> str:
        return "".join(["..." if each is Ellipsis else _LETTERS[each] for each in numbers])

    output = f"->{spelled(operands[-1])}" if len(operands) % 2 else ""
    return ",".join(map(spelled, operands[1::2])) + output, operands[: len(operands) // 2 * 2 : 2]


def _labels(text: str, unnamed: int) -> list[Label]:
    before, dots, after = text.partition("...")
    if not all(letter in _LETTERS for letter in before + after):
        raise InvalidArgumentError(f"einsum: subscripts are letters and one '...', got {text!r}")
    return [*before, *range(-unnamed if dots else 0, 0), *after]


def _parse(subscripts: str, arrays: list[ndarray]) -> tuple[list[Term], list[Label]]:
    inputs, arrow, output = subscripts.partition("->")
    if len(texts := inputs.split(",")) != len(arrays):
        raise InvalidArgumentError(f"einsum: {subscripts!r} does not name {len(arrays)} operands")
    terms: list[Term] = []
    for text, x in zip(texts, arrays, strict=True):
        terms.append((x, _labels(text, x.ndim - len(text.replace("...", "")))))
        if len(terms[-1][1]) != x.ndim:
            raise InvalidArgumentError(f"einsum: {text!r} does not fit the shape {x.shape}")
    used = [label for _, labels in terms for label in labels]
    unnamed = len({label for label in used if isinstance(label, int)})
    if not arrow:
        output = "..." + "".join([letter for letter in _LETTERS if used.count(letter) == 1])
    wanted = _labels(output, unnamed)
    is_valid = len(set(wanted)) == len(wanted) and set(wanted) <= set(used)
    if not is_valid or (unnamed and "..." not in output):
        raise InvalidArgumentError(f"einsum: the output of {subscripts!r} does not fit its inputs")
    return terms, wanted


def _extents(terms: list[Term]) -> dict[Label, int]:
    extents: dict[Label, int] = {}
    for x, labels in terms:
        for label, extent in zip(labels, x.shape, strict=True):
            if extents.get(label, 1) == 1:
                extents[label] = extent
            elif extent not in (1, extents[label]):
                raise InvalidArgumentError(
                    f"einsum: the axis {label!r} has the lengths {extents[label]} and {extent}"
                )
    return extents


def _with_distinct_labels(term: Term, extents: dict[Label, int]) -> Term:
    """A view that has the diagonal of repeated labels, and lacks the axes that only broadcast."""
    x, labels = term
    offset, shape, strides = x._where()
    steps: dict[Label, int] = {}
    for label, extent, stride in zip(labels, shape, strides, strict=True):
        if extent != shape[labels.index(label)]:
            raise InvalidArgumentError(f"einsum: the axes {label!r} of {shape} differ in length")
        if extent == extents[label]:
            steps[label] = steps.get(label, 0) + stride
    layout = offset, tuple([extents[label] for label in steps]), tuple(steps.values())
    return x._viewed(layout), list(steps)


def _summed(term: Term, needed: set[Label]) -> Term:
    x, labels = term
    axes = tuple([axis for axis, label in enumerate(labels) if label not in needed])
    if not axes:
        return term
    total = x.any(axes) if x.dtype == bool else x.sum(axes).astype(x.dtype, copy=False)
    return total, [label for label in labels if label in needed]


def _arranged(term: Term, order: list[Label]) -> Any:
    """With its axes in this order, and an axis of length 1 for each label that it lacks."""
    x, labels = term
    offset, shape, strides = x._where()
    # A missing label picks the axis of length 1 that is added at the end.
    axes = [labels.index(label) if label in labels else -1 for label in order]
    shape, strides = (*shape, 1), (*strides, 0)
    return x._viewed((offset, *[tuple([each[axis] for axis in axes]) for each in (shape, strides)]))


def _contracted(left: Term, right: Term, needed: set[Label], extents: dict[Label, int]) -> Term:
    left, right = _summed(left, needed | set(right[1])), _summed(right, needed | set(left[1]))
    shared = [label for label in left[1] if label in right[1]]
    stack, terms = ([each for each in shared if (each in needed) == kept] for kept in (True, False))
    rows, columns = ([each for each in own if each not in shared] for own in (left[1], right[1]))
    labels = stack + rows + columns

    def as_matrices(term: Term, *groups: list[Label]) -> tuple[Any, tuple[int, ...]]:
        x = _arranged(term, [label for group in (stack, *groups) for label in group])
        sides = [math.prod([extents[label] for label in group]) for group in groups]
        return x, (*x.shape[: len(stack)], *sides)

    factors = as_matrices(left, rows, terms), as_matrices(right, terms, columns)
    needs_copy = any(_layout.reshaped(x._where(), shape) is None for x, shape in factors)
    reads_once = not rows or not columns
    if not terms or (stack and not rows and not columns) or (reads_once and needs_copy):
        # The product fuses into the sum, so it takes no memory.
        order = labels + terms
        return _summed((_arranged(left, order) * _arranged(right, order), order), needed)
    a, b = (
        merged_into_matrices(x, shape, len(stack), len(stack) + len(first))
        for (x, shape), first in zip(factors, (rows, terms), strict=True)
    )
    return (a @ b).reshape([extents[label] for label in labels]), labels


def _needed_beyond(terms: list[Term], pair: tuple[int, int], wanted: list[Label]) -> set[Label]:
    return set(wanted).union(*[labels for i, (_, labels) in enumerate(terms) if i not in pair])


def _best_pair(
    terms: list[Term], wanted: list[Label], extents: dict[Label, int]
) -> tuple[int, int]:
    """The two whose product shrinks the operands most, among those that share a label if any do.

    Of pairs that shrink them equally, it takes the one with the least work.
    """

    def growth(pair: tuple[int, int]) -> tuple[bool, int, int]:
        (x, own), (y, theirs) = terms[pair[0]], terms[pair[1]]
        kept = {*own, *theirs} & _needed_beyond(terms, pair, wanted)
        size = math.prod([extents[label] for label in kept])
        work = math.prod([extents[label] for label in {*own, *theirs}])
        return not set(own) & set(theirs), size - x.size - y.size, work

    return min(((i, j) for j in range(len(terms)) for i in range(j)), key=growth)


@mirror
def einsum(
    *operands: Any,
    out: Any = None,
    dtype: Any = None,
    order: str = "K",
    casting: Any = "safe",
    optimize: Any = False,
) -> Any:
    """It always chooses an order for the products, whatever `optimize` says."""
    subscripts, given = _as_text(operands)
    arrays = [ours(each) for each in given]
    if dtype is None:
        dtype = np.result_type(*[x.dtype for x in (*arrays, out) if x is not None])
    terms, wanted = _parse(subscripts, [x.astype(dtype, "K", casting, copy=False) for x in arrays])
    extents = _extents(terms)
    terms = [_with_distinct_labels(term, extents) for term in terms]
    while len(terms) > 1:
        pair = first, second = _best_pair(terms, wanted, extents)
        needed = _needed_beyond(terms, pair, wanted)
        terms[first] = _contracted(terms[first], terms.pop(second), needed, extents)
    total = _arranged(_summed(terms[0], set(wanted)), wanted)
    if order in ("C", "F") and len(arrays) > 1:
        total = total.astype(total.dtype, order, copy=False)
    return into(out, total if total.ndim else total[()])
