"""A stored quantized matrix is its blocks, under a name whose attrs begin with a mark.

The daemon gives the mark with every load, so that it belongs to the same version as the blocks.
"""

import json
import re
from typing import Any

from tensoryard._array import Array
from tensoryard._errors import InvalidArgumentError
from tensoryard._quantized import Quantization, Quantized

KEY = "tensoryard.quantized"
_MARK = re.compile(rf'\{{"{re.escape(KEY)}":\[(\d{{1,2}}),(\d{{1,9}}),(\d{{1,18}})\][,}}]')


def marked(attrs: str | None, q: Quantized) -> str:
    """The JSON text of the attrs, with the mark of this matrix first."""
    if q.is_transposed:
        raise InvalidArgumentError("q.T cannot be stored; store q, and transpose what you load")
    others = {key: value for key, value in json.loads(attrs or "{}").items() if key != KEY}
    return json.dumps({KEY: q.quantization, **others}, ensure_ascii=False, separators=(",", ":"))


def quantization_of(stored: Any) -> Quantization | None:
    """What the mark of a StoredTensor says, if it has one."""
    mark = _MARK.match(stored.attrs)
    return Quantization(*map(int, mark.groups())) if mark and len(stored.type.shape) == 3 else None


def as_stored(loaded: Array, quantization: Quantization | None) -> Any:
    """The array itself, or the quantized matrix whose blocks it is."""
    return loaded if quantization is None else Quantized(loaded, quantization)
