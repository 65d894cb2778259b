"""numpy.lib. Only `stride_tricks` is ours."""

from typing import Any

import numpy as _np

from tensoryard.numpy._dispatch import counterpart as _counterpart
from tensoryard.numpy.lib import stride_tricks as stride_tricks


def __getattr__(name: str) -> Any:
    return _counterpart(_np.lib, name)
