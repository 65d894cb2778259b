"""Types in a trace, where some extents depend on the data.

`x[mask]` has no shape yet, but it has a dtype and a rank, and its sum has a shape. So the trace
follows two examples, in which the unknown count is one or another made-up number. What a reduction
or a product gives alike for both does not depend on the count.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tensoryard._dtypes import TensorType, int64
from tensoryard._errors import Error
from tensoryard._sessions._attributes import Attributes
from tensoryard._sessions._plans import Planner
from tensoryard._sessions._shapes import Shape

if TYPE_CHECKING:
    from tensoryard._programs._tracing import Slot

_COUNTS = (1_000_003, 1_000_033)
# When one of these families or ops drops an unknown extent, its result's shape is truly fixed.
# Another op might only seem to drop it, as a slice does whose stop lies below both made-up counts.
_REMOVE_EXTENTS = frozenset(
    {
        "assign_slice",
        "dot",
        "extremum",
        "gemv",
        "matmul",
        "reduction",
        "scatter",
        "scatter_strided",
        "vecdot",
    }
)

# A type, and the shape in the second example if that differs. With no type, nothing is known.
Example = tuple[TensorType | None, Shape | None]


class Planned(NamedTuple):
    callee: bytes
    types: list[Example]
    weight: int


def plan_with_examples(
    planner: Planner, op: str, settings: Attributes, operands: Sequence[Slot]
) -> Planned:
    callee, results, weight, _ = planner.plan(op, settings, [x.fixed_type for x in operands])
    types: list[Example] = [(known, None) for known, _ in results]
    first = [x.type for x in operands if x.type is not None]
    if len(first) < len(operands) or all(known for known, _ in types):
        return Planned(callee, types, weight)
    if op == "nonzero" and first[0].shape:
        types = [_counted(TensorType(int64, (len(first[0].shape),)))]
    elif op in ("unique_values", "unique_counts"):
        types = [_counted(TensorType(dtype, ())) for dtype in (first[0].dtype, int64)[: len(types)]]
    elif any(x.other_shape is not None for x in operands):
        second = [
            TensorType(t.dtype, x.other_shape or t.shape)
            for t, x in zip(first, operands, strict=True)
        ]
        types = _compared(planner, op, settings, first, second) or types
    return Planned(callee, types, weight)


def _counted(known: TensorType) -> Example:
    """With one more axis, of the unknown count."""
    return TensorType(known.dtype, (*known.shape, _COUNTS[0])), (*known.shape, _COUNTS[1])


def _unknown_extents(one: TensorType, other: TensorType) -> int:
    return sum(a != b for a, b in zip(one.shape, other.shape, strict=True))


def _compared(
    planner: Planner,
    op: str,
    settings: Attributes,
    first: list[TensorType],
    second: list[TensorType],
) -> list[Example] | None:
    try:
        plans = [planner.plan(op, settings, types)[1] for types in (first, second)]
    except Error:
        # The real count may suit the op, and the daemon will say if it does not.
        return None
    given = max(map(_unknown_extents, first, second))
    examples: list[Example] = []
    for (one, _), (other, _) in zip(*plans, strict=True):
        if one is None or other is None:
            return None
        is_lost = one.shape and _unknown_extents(one, other) < given
        if is_lost and (planner.family_of(op) or op) not in _REMOVE_EXTENTS:
            return None
        examples.append((one, None if one == other else other.shape))
    return examples
