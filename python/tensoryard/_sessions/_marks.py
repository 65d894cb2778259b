"""A stored quantized or sparse matrix is its bytes, under a name whose attrs begin with a mark.

The daemon gives the mark with every load, so that it belongs to the same version as the bytes.
"""

import json
import re
from typing import Any, NamedTuple

from tensoryard._arrays._array import Array
from tensoryard._dtypes import dtype_numbered, number_of
from tensoryard._errors import InvalidArgumentError
from tensoryard._functions._quantized import Quantization, Quantized
from tensoryard._functions._sparse_matrices import Packed, SparseLayout, SparseMatrix

_QUANTIZED = "tensoryard.quantized"
_SPARSE = "tensoryard.sparse"
_MARK = re.compile(r'\{"(tensoryard\.\w+)":\[(\d{1,18}(?:,\d{1,18}){0,4})\][,}]', re.ASCII)


class SparseMark(NamedTuple):
    layout: SparseLayout
    entries: int


Mark = Quantization | SparseMark


def without_mark(attrs: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attrs.items() if key not in (_QUANTIZED, _SPARSE)}


def to_store(attrs: str | None, matrix: Quantized | SparseMatrix) -> tuple[str, Array]:
    """The JSON text of the attrs, with the mark of this matrix first, and the matrix's bytes."""
    if isinstance(matrix, Quantized):
        if matrix.is_transposed:
            raise InvalidArgumentError("q.T cannot be stored; store q, and transpose what you load")
        key, numbers, array = _QUANTIZED, list(matrix.quantization), matrix.blocks
    else:
        packed = matrix._as_one_array()
        rows, columns, *dtypes = packed.layout
        numbers = [int(rows), int(columns), matrix.nnz, *map(number_of, dtypes)]
        key, array = _SPARSE, packed.array
    marked = {key: numbers, **without_mark(json.loads(attrs or "{}"))}
    return json.dumps(marked, ensure_ascii=False, separators=(",", ":")), array


def text_of(mark: object) -> str:
    """A mark by itself, as programs carry it. It is empty for the settings of any other wrapper."""
    if isinstance(mark, SparseMark):
        mark = mark.layout
    if isinstance(mark, SparseLayout):
        return f'{{"{_SPARSE}":[{mark.rows},{mark.columns}]}}'
    is_quantized = isinstance(mark, Quantization)
    return json.dumps({_QUANTIZED: mark}, separators=(",", ":")) if is_quantized else ""


def mark_of(stored: Any) -> Mark | None:
    """What the mark of a StoredTensor says, if it has one."""
    if not (found := _MARK.match(stored.attrs)):
        return None
    numbers = [int(each) for each in found[2].split(",")]
    form = found[1], len(numbers), len(stored.type.shape)
    if form == (_QUANTIZED, 3, 3):
        return Quantization(*numbers)
    if form != (_SPARSE, 5, 1):
        return None
    rows, columns, entries = numbers[:3]
    dtype, index_dtype = map(dtype_numbered, numbers[3:])
    if dtype is None or index_dtype is None:
        return None
    return SparseMark(SparseLayout(rows, columns, dtype, index_dtype), entries)


def as_stored(loaded: Array, mark: Mark | None) -> Any:
    """The array itself, or the matrix whose bytes it is."""
    if isinstance(mark, SparseMark):
        return Packed(loaded, mark.layout).unpacked()
    return loaded if mark is None else Quantized(loaded, mark)
