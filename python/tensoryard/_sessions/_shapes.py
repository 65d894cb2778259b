"""The shape rules of the op families, so that new indices and extents need no round trip.

The daemon is the authority. A rule gives None for whatever it does not find plainly valid, and the
daemon is then asked, so every error is the daemon's own. Where the results' shapes depend on the
data, any shape from the rule only means that the call is valid.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Shape = tuple[int, ...]
Shapes = Sequence[Shape]
# A call's attributes, with the defaults filled in.
Settings = Mapping[str, Any]


def broadcast(shapes: Shapes) -> Shape | None:
    result: Shape = ()
    for shape in shapes:
        if shape == result or not shape:
            continue
        if len(shape) > len(result):
            shape, result = result, shape
        merged = list(result)
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if merged[axis] == 1:
                merged[axis] = extent
            elif extent not in (1, merged[axis]):
                return None
        result = tuple(merged)
    return result


def fits(values: Shape, part: Shape) -> bool:
    """Whether values of one shape can be assigned to a part of the other."""
    return not values or values == part or broadcast((values, part)) == part


def _axes(axes: Sequence[int], rank: int) -> list[int] | None:
    """Counted from 0, if they are all different."""
    if len(axes) == 1:
        return [axes[0] % rank] if -rank <= axes[0] < rank else None
    normal = [axis % rank for axis in axes if -rank <= axis < rank]
    return normal if len(set(normal)) == len(axes) else None


def _chosen_axes(settings: Settings, rank: int) -> Sequence[int] | None:
    if "axis" in settings:
        return _axes((settings["axis"],), rank)
    return _axes(settings["axes"], rank) if "axes" in settings else range(rank)


def _elementwise(shapes: Shapes, settings: Settings) -> Shape | None:
    return broadcast(shapes)


def _same_shape(shapes: Shapes, settings: Settings) -> Shape | None:
    return shapes[0] if shapes[0] == shapes[1] else None


def _part(x: Shape, indices: Shapes, settings: Settings) -> Shape | None:
    starts, stops = settings["starts"], settings["stops"]
    steps = settings.get("steps", (1,) * len(starts))
    indexed = settings.get("axes", ())
    if not len(starts) == len(stops) == len(steps) <= len(x):
        return None
    if len(indexed) != len(indices) or any(indices):
        return None
    if indexed and list(indexed) != [axis for axis in range(len(x)) if axis in indexed]:
        return None
    part = []
    for axis, extent in enumerate(x):
        if axis in indexed:
            continue
        if axis >= len(starts):
            part.append(extent)
        elif steps[axis] != 0:
            part.append(len(range(extent)[starts[axis] : stops[axis] : steps[axis]]))
        elif not -extent <= starts[axis] < extent:
            return None
    return tuple(part)


def _slice(shapes: Shapes, settings: Settings) -> Shape | None:
    return _part(shapes[0], shapes[1:], settings)


def _assign_slice(shapes: Shapes, settings: Settings) -> Shape | None:
    part = _part(shapes[0], shapes[2:], settings)
    return shapes[0] if part is not None and fits(shapes[1], part) else None


def _diagonal(shapes: Shapes, settings: Settings) -> Shape | None:
    if len(shapes[0]) < 2:
        return None
    *stack, rows, columns = shapes[0]
    offset = settings["offset"]
    return (*stack, max(min(rows + min(offset, 0), columns - max(offset, 0)), 0))


def _reshape(shapes: Shapes, settings: Settings) -> Shape | None:
    asked, count = settings["shape"], math.prod(shapes[0])
    if -1 in asked:
        known = -math.prod(asked)
        if known <= 0:
            return None
        free = asked.index(-1)
        asked = (*asked[:free], count // known, *asked[free + 1 :])
    return asked if math.prod(asked) == count else None


def _permute_dims(shapes: Shapes, settings: Settings) -> Shape | None:
    x = shapes[0]
    if "axes" not in settings:
        return x[::-1]
    axes = _axes(settings["axes"], len(x))
    return None if axes is None or len(axes) != len(x) else tuple([x[axis] for axis in axes])


def _broadcast_to(shapes: Shapes, settings: Settings) -> Shape | None:
    return settings["shape"] if fits(shapes[0], settings["shape"]) else None


def _expand_dims(shapes: Shapes, settings: Settings) -> Shape | None:
    axes = _axes(settings["axes"], len(shapes[0]) + len(settings["axes"]))
    if axes is None:
        return None
    result = list(shapes[0])
    for axis in sorted(axes):
        result.insert(axis, 1)
    return tuple(result)


def _squeeze(shapes: Shapes, settings: Settings) -> Shape | None:
    x = shapes[0]
    axes = _axes(settings["axes"], len(x))
    if axes is None or any(x[axis] != 1 for axis in axes):
        return None
    return tuple([extent for axis, extent in enumerate(x) if axis not in axes])


def _moveaxis(shapes: Shapes, settings: Settings) -> Shape | None:
    x = shapes[0]
    source, destination = (_axes(settings[name], len(x)) for name in ("source", "destination"))
    if source is None or destination is None or len(source) != len(destination):
        return None
    result = [extent for axis, extent in enumerate(x) if axis not in source]
    for to, axis in sorted(zip(destination, source, strict=True)):
        result.insert(to, x[axis])
    return tuple(result)


def _along_axes(shapes: Shapes, settings: Settings) -> Shape | None:
    return None if _chosen_axes(settings, len(shapes[0])) is None else shapes[0]


def _roll(shapes: Shapes, settings: Settings) -> Shape | None:
    has_shifts = len(settings["shifts"]) in (1, len(settings.get("axes", (0,))))
    return _along_axes(shapes, settings) if has_shifts else None


def _scan(shapes: Shapes, settings: Settings) -> Shape | None:
    result = list(shapes[0])
    if not -len(result) <= settings["axis"] < len(result):
        return None
    result[settings["axis"]] += settings["include_initial"]
    return tuple(result)


def _triangle(shapes: Shapes, settings: Settings) -> Shape | None:
    return shapes[0] if len(shapes[0]) >= 2 else None


def _reduction(shapes: Shapes, settings: Settings) -> Shape | None:
    x = shapes[0]
    if "axes" not in settings and "axis" not in settings:
        return (1,) * len(x) if settings.get("keepdims") else ()
    axes = _chosen_axes(settings, len(x))
    if axes is None:
        return None
    if settings.get("keepdims"):
        return tuple([1 if axis in axes else extent for axis, extent in enumerate(x)])
    return tuple([extent for axis, extent in enumerate(x) if axis not in axes])


def _extremum(shapes: Shapes, settings: Settings) -> Shape | None:
    return None if 0 in shapes[0] else _reduction(shapes, settings)


def _dot(shapes: Shapes, settings: Settings) -> Shape | None:
    return () if len(shapes[0]) == 1 and shapes[0] == shapes[1] else None


def _gemv(shapes: Shapes, settings: Settings) -> Shape | None:
    a = shapes[0][::-1] if settings["trans"] else shapes[0]
    is_valid = len(a) == 2 and shapes[1] == a[1:] and all(y == a[:1] for y in shapes[2:])
    return a[:1] if is_valid else None


def _matmul(shapes: Shapes, settings: Settings) -> Shape | None:
    a, b = shapes
    if not a or not b or a[-1] != b[max(len(b) - 2, 0)]:
        return None
    stack = broadcast((a[:-2], b[:-2])) if len(a) > 2 or len(b) > 2 else ()
    return None if stack is None else stack + a[-2:-1] + b[1:][-1:]


def _outer(shapes: Shapes, settings: Settings) -> Shape | None:
    return shapes[0] + shapes[1] if len(shapes[0]) == len(shapes[1]) == 1 else None


def _vecdot(shapes: Shapes, settings: Settings) -> Shape | None:
    x, y = shapes
    axis = settings["axis"]
    if 0 <= axis < len(x) == len(y):
        axis -= len(x)
    if not -min(len(x), len(y)) <= axis < 0 or x[axis] != y[axis]:
        return None
    return broadcast([each[:axis] + each[axis:][1:] for each in shapes])


def _concat(shapes: Shapes, settings: Settings) -> Shape | None:
    first = shapes[0]
    if not -len(first) <= settings["axis"] < len(first):
        return None
    axis = settings["axis"] % len(first)
    before, after = first[:axis], first[axis + 1 :]
    for shape in shapes:
        if len(shape) != len(first) or shape[:axis] != before or shape[axis + 1 :] != after:
            return None
    return (*before, sum([shape[axis] for shape in shapes]), *after)


def _stack(shapes: Shapes, settings: Settings) -> Shape | None:
    first, rank = shapes[0], len(shapes[0]) + 1
    if not -rank <= settings["axis"] < rank or shapes.count(first) != len(shapes):
        return None
    axis = settings["axis"] % rank
    return (*first[:axis], len(shapes), *first[axis:])


def _picked(x: Shape, indices: Shapes) -> Shape | None:
    common = broadcast(indices)
    return None if common is None or len(indices) > len(x) else common + x[len(indices) :]


def _gather(shapes: Shapes, settings: Settings) -> Shape | None:
    return _picked(shapes[0], shapes[1:])


def _scatter(shapes: Shapes, settings: Settings) -> Shape | None:
    picked = _picked(shapes[0], shapes[2:])
    if picked is None or modest_count(picked) is None:
        return None
    return shapes[0] if fits(shapes[1], picked) else None


def _take(shapes: Shapes, settings: Settings) -> Shape | None:
    (x, indices), axis = shapes, settings["axis"]
    return _resized(x, axis, indices[0]) if -len(x) <= axis < len(x) and len(indices) == 1 else None


def _range(shapes: Shapes, settings: Settings) -> Shape | None:
    return None if any(shapes) else (settings["count"],)


def _eye(shapes: Shapes, settings: Settings) -> Shape | None:
    return None if any(shapes) else (settings["rows"], settings.get("columns", settings["rows"]))


def _fill(shapes: Shapes, settings: Settings) -> Shape | None:
    return None if any(shapes) else settings["shape"]


def _partition(shapes: Shapes, settings: Settings) -> Shape | None:
    x = shapes[0]
    if not -len(x) <= settings["axis"] < len(x):
        return None
    length = x[settings["axis"]]
    return x if all(-length <= place < length for place in settings["kth"]) else None


def _bincount(shapes: Shapes, settings: Settings) -> Shape | None:
    return (settings["length"],) if shapes[0] == shapes[-1] else None


def _histogram(shapes: Shapes, settings: Settings) -> Shape | None:
    x, edges, *weights = shapes
    is_valid = len(edges) == 1 and edges[0] > 0 and all(each == x for each in weights)
    return (edges[0] - 1,) if is_valid else None


def _correlate(shapes: Shapes, settings: Settings) -> Shape | None:
    x, kernel = shapes
    if not x or len(kernel) != 1 or not 0 < kernel[0] <= x[-1]:
        return None
    return (*x[:-1], x[-1] - kernel[0] + 1)


def _resized(x: Shape, axis: int, length: int) -> Shape:
    return (*x[:axis], length, *x[axis:][1:])


def _ranking(shapes: Shapes, settings: Settings) -> Shape | None:
    x, axis = shapes[0], settings["axis"]
    if not -len(x) <= axis < len(x):
        return None
    count = settings.get("count", settings.get("k", x[axis]))
    return _resized(x, axis, count) if count <= x[axis] else None


def _take_along_axis(shapes: Shapes, settings: Settings) -> Shape | None:
    (x, indices), axis = shapes, settings["axis"]
    if len(x) != len(indices) or not -len(x) <= axis < len(x):
        return None
    return broadcast((_resized(x, axis, indices[axis]), indices))


def _diff(shapes: Shapes, settings: Settings) -> Shape | None:
    x, axis, order = shapes[0], settings["axis"], settings["n"]
    if not -len(x) <= axis < len(x) or not 0 <= order <= _HIGHEST_ORDER:
        return None
    return _resized(x, axis, max(x[axis] - order, 0))


def _first(shapes: Shapes, settings: Settings) -> Shape | None:
    return shapes[0]


def _searchsorted(shapes: Shapes, settings: Settings) -> Shape | None:
    return shapes[1] if len(shapes[0]) == 1 else None


def _interp(shapes: Shapes, settings: Settings) -> Shape | None:
    x, knots, values = shapes
    return x if len(knots) == 1 and knots[0] > 0 and values == knots else None


def _nonzero(shapes: Shapes, settings: Settings) -> Shape | None:
    return shapes[0] or None


def _extract(shapes: Shapes, settings: Settings) -> Shape | None:
    return _same_shape(shapes, settings) or None


def _place(shapes: Shapes, settings: Settings) -> Shape | None:
    return _extract(shapes, settings) if len(shapes[2]) == 1 else None


def _scatter_entries(shapes: Shapes, settings: Settings) -> Shape | None:
    values, indices, y = shapes
    return y if y and len(indices) == 1 and values == (*indices, *y[1:]) else None


def _square_matrices(shapes: Shapes, settings: Settings) -> Shape | None:
    a = shapes[0]
    return a if len(a) >= 2 and a[-1] == a[-2] else None


def _solve(shapes: Shapes, settings: Settings) -> Shape | None:
    return _square_matrices(shapes, settings) and _matmul(shapes, settings)


_HIGHEST_ORDER = 1000
_MAX_RANK = 32
# So far below the daemon's limit on sizes that no dtype and no step on the way can pass that.
_MODEST_COUNT = 1 << 40


def modest_count(shape: Shape) -> int | None:
    """The number of elements, if the shape is valid beyond doubt. The rules do not check that."""
    if not shape:
        return 1
    count, least = math.prod(shape), min(shape)
    size = count if least > 0 else math.prod([extent or 1 for extent in shape])
    return count if least >= 0 and size < _MODEST_COUNT and len(shape) < _MAX_RANK else None


class Family(NamedTuple):
    rule: Callable[[Shapes, Settings], Shape | None]
    # The attributes that the rule reads. Their values do not affect the results' dtypes.
    attributes: tuple[str, ...] = ()


_RANGES = ("starts", "stops", "steps", "axes")
_OVER = ("axis", "axes", "keepdims")

FAMILIES = {
    "along_axes": Family(_along_axes, ("axis", "axes")),
    "assign_slice": Family(_assign_slice, _RANGES),
    "bincount": Family(_bincount, ("length",)),
    "broadcast_to": Family(_broadcast_to, ("shape",)),
    "concat": Family(_concat, ("axis",)),
    "correlate": Family(_correlate),
    "diagonal": Family(_diagonal, ("offset",)),
    "diff": Family(_diff, ("axis", "n")),
    "dot": Family(_dot),
    "elementwise": Family(_elementwise),
    "expand_dims": Family(_expand_dims, ("axes",)),
    "extract": Family(_extract),
    "extremum": Family(_extremum, _OVER),
    "eye": Family(_eye, ("rows", "columns")),
    "fill": Family(_fill, ("shape",)),
    "gather": Family(_gather),
    "gemv": Family(_gemv, ("trans",)),
    "histogram": Family(_histogram),
    "interp": Family(_interp),
    "isin": Family(_first),
    "matmul": Family(_matmul),
    "moveaxis": Family(_moveaxis, ("source", "destination")),
    "nonzero": Family(_nonzero),
    "outer": Family(_outer),
    "partition": Family(_partition, ("axis", "kth")),
    "permute_dims": Family(_permute_dims, ("axes",)),
    "place": Family(_place),
    "range": Family(_range, ("count",)),
    "ranking": Family(_ranking, ("axis", "count", "k")),
    "reduction": Family(_reduction, _OVER),
    "reshape": Family(_reshape, ("shape",)),
    "roll": Family(_roll, ("shifts", "axes")),
    "same_shape": Family(_same_shape),
    "scan": Family(_scan, ("axis", "include_initial")),
    "scatter": Family(_scatter),
    "scatter_entries": Family(_scatter_entries),
    "searchsorted": Family(_searchsorted),
    "slice": Family(_slice, _RANGES),
    "solve": Family(_solve),
    "square_matrices": Family(_square_matrices),
    "squeeze": Family(_squeeze, ("axes",)),
    "stack": Family(_stack, ("axis",)),
    "take": Family(_take, ("axis",)),
    "take_along_axis": Family(_take_along_axis, ("axis",)),
    "triangle": Family(_triangle),
    "unique": Family(_first),
    "vecdot": Family(_vecdot, ("axis",)),
}
