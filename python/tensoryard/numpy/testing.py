"""numpy.testing, whose assertions here download their operands first."""

from typing import Any

import numpy as np

from tensoryard.numpy._dispatch import by_numpy

__all__ = list(np.testing.__all__)


def __getattr__(name: str) -> Any:
    theirs = getattr(np.testing, name)
    return by_numpy(theirs, name, is_expected=True) if name.startswith("assert_") else theirs
