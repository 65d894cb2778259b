"""A handle on one immutable tensor in the daemon."""

from tensoryard._dtypes import TensorType
from tensoryard._transport._pipeline import Pipeline


class TrueCount:
    """How many of a mask's flags are true, once that is known."""

    known: int | None = None


class Value:
    """The daemon frees the tensor when this object is collected.

    An Array points to a Value, and an assignment points it to another. Code that uses a handle
    therefore keeps the Value, and not just the Array, until its command is queued or its transfer
    has ended. Another thread's assignment then cannot free the tensor under it.
    """

    __slots__ = ("__weakref__", "_pipeline", "device", "handle", "trues", "type", "weight")

    # Set only on a mask that has been used in an index.
    trues: TrueCount

    # Only a value in a trace can be either of these. A weak one stands for a Python number.
    is_traced = False
    is_weak = False

    def __init__(
        self, pipeline: Pipeline, handle: int, device: str, known: TensorType | None, weight: int
    ) -> None:
        self._pipeline = pipeline
        self.handle = handle
        self.device = device
        # None until it is read, where it depends on the data.
        self.type = known
        self.weight = weight

    def note_shape_read(self) -> None:
        """Python code now knows the extents, which matters to a value in a trace."""

    def note_shapes_compared(self, other: "Value") -> None:
        """The same, for a check that the two have the same extents."""

    def __del__(self) -> None:
        self._pipeline.release(self.handle, self.weight)
