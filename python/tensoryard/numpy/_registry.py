"""Which of NumPy's functions and ufuncs we have.

The array class reaches the functions through this table, since they are built on that class.
"""

from typing import Any

from tensoryard._errors import DTypeError

# Ours, by NumPy's own.
OURS: dict[Any, Any] = {}


class UnsupportedError(DTypeError):
    """The daemon cannot do this case, and so NumPy is to run it, as for a dtype that we lack."""
