"""The text of an array that is elsewhere, as NumPy would print it, from only the parts shown."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from tensoryard._dtypes import DType, HostArray, bool_, complex128, float64, int64

# Takes a slice for each axis, with bounds that are within the axis, and returns that part.
Fetch = Callable[[tuple[slice, ...]], HostArray]

# NumPy's repr does not name these, since the values show them.
_IMPLIED_DTYPES = (bool_, int64, float64, complex128)
# Abridging leaves six entries on each axis, which is still too many at a high rank.
_MOST_ABRIDGED_ELEMENTS = 1 << 20
_MOST_CORNERS = 128


def text_of(
    shape: tuple[int, ...],
    dtype: DType,
    fetch: Fetch,
    *,
    prefix: str | None,
    extras: Sequence[str] = (),
) -> str:
    """NumPy's `str` if `prefix` is None, and otherwise its `repr`, with `prefix` for "array(".

    `extras` are more items for the end of a repr, such as "device='cpu'". NumPy's print options
    apply. `fetch` is called once, or once for each corner of an array that is abridged, and its
    errors pass through.
    """
    options = np.get_printoptions()
    size = math.prod(shape)
    is_abridged = size > options["threshold"]
    if is_abridged and shape:
        shown = _corners(shape, dtype, fetch, max(options["edgeitems"], 1))
    else:
        shown = fetch(tuple(slice(0, extent) for extent in shape))
    # The corners may be fewer than the threshold, and must be abridged all the same.
    threshold = 0 if is_abridged else size

    if prefix is None:
        if shown is None:
            return "[...]"
        return np.array2string(shown, threshold=threshold) if shape else str(shown)

    values = "[...]"
    if shown is not None:
        values = np.array2string(
            shown, separator=", ", prefix=prefix, suffix=")", threshold=threshold
        )
    details = []
    if is_abridged or (size == 0 and shape != (0,)):
        details.append(f"shape={shape}")
    if size == 0 or dtype not in _IMPLIED_DTYPES:
        details.append(f"dtype={dtype.name if dtype.name.isalnum() else repr(dtype.name)}")
    return _closed(prefix, values, ", ".join([*details, *extras]), options["linewidth"])


def _corners(shape: tuple[int, ...], dtype: DType, fetch: Fetch, edge: int) -> HostArray | None:
    """A small array that NumPy abridges to the same text, or None if it would not be small.

    Each long axis keeps `edge` entries at either end, and one between them that is never shown.
    """
    small_shape = [min(extent, 2 * edge + 1) for extent in shape]
    # For each axis, pairs of a range to fetch and its place in the small array.
    ranges = [
        [(slice(0, extent), slice(None))]
        if extent <= 2 * edge
        else [(slice(0, edge), slice(edge)), (slice(extent - edge, extent), slice(-edge, None))]
        for extent in shape
    ]
    corner_count = math.prod(map(len, ranges))
    if math.prod(small_shape) > _MOST_ABRIDGED_ELEMENTS or corner_count > _MOST_CORNERS:
        return None
    small = np.zeros(small_shape, dtype)
    for corner in itertools.product(*ranges):
        source, place = zip(*corner, strict=True)
        small[place] = fetch(source)
    return small


def _closed(prefix: str, values: str, details: str, line_width: int) -> str:
    """A whole repr. The details get a line of their own if they do not fit on the last."""
    if not details:
        return f"{prefix}{values})"
    start, end = f"{prefix}{values},", f"{details})"
    fits = len(start.rpartition("\n")[2]) + 1 + len(end) <= line_width
    return start + (" " if fits else "\n" + " " * len(prefix)) + end
