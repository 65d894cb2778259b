"""Recording ops as a program, where they would otherwise be sent. program.proto has the format."""

from __future__ import annotations

import contextlib
import contextvars
import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tensoryard._arrays._scalars import conversion_beside
from tensoryard._arrays._value import Value
from tensoryard._dtypes import HostArray, TensorType
from tensoryard._errors import InvalidArgumentError, TraceError
from tensoryard._programs._examples import plan_with_examples
from tensoryard._sessions._attributes import Attributes, attributes_from
from tensoryard._transport import _wire

if TYPE_CHECKING:
    from tensoryard._arrays._array import Argument, Array
    from tensoryard._sessions._session import Session

MAX_STATEMENTS = 250_000
MAX_NESTING = 24

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_OP = _wire.tag("Statement", "op")
_STATEMENTS = _wire.tag("Block", "statements")
# The later operands of these are indices, or values that the op converts by itself.
_TAKE_INDICES = frozenset(
    {"assign_at", "assign_slice", "gather", "repeat", "scatter", "slice_at", "take"}
)

_MAY_LEAVE_INT64 = frozenset(
    {"bitwise_left_shift", "divide", "floor_divide", "multiply", "remainder"}
)

_current: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("trace", default=None)
# The trace that this thread is recording, if any.
current_trace = _current.get


class ValueNeededError(TraceError):
    """Python code asked for a value that only the program's runs will have."""


class Scope:
    """A block that is being recorded."""

    def __init__(self, trace: Trace) -> None:
        # With a cycle, the arrays that the trace holds would last until the collector ran.
        self._trace = weakref.ref(trace)
        self.parameters: list[int] = []
        self.statements: list[bytes] = []

    @property
    def trace(self) -> Trace:
        if (trace := self._trace()) is None:
            raise TraceError(_ESCAPED)
        return trace

    def encode(self, results: Sequence[Slot]) -> bytes:
        ends = _wire.encode(
            "Block", parameters=self.parameters, results=[r.number for r in results]
        )
        return ends + b"".join([_wire.delimited(_STATEMENTS, each) for each in self.statements])


class Slot(Value):
    """What an Array points to in a trace: a place in the program, with a type and no handle."""

    __slots__ = ("inputs", "is_weak", "number", "other_shape", "scope")

    is_traced = True

    def __init__(
        self, scope: Scope, number: int, known: TensorType | None, device: str, inputs: int = 0
    ) -> None:
        self.scope = scope
        self.number = number
        self.type = known
        self.device = device
        self.weight = 0
        # A bit for each of the program's inputs that it was computed from.
        self.inputs = inputs
        self.is_weak = False
        # Set if its extents depend on the data. Its type is then that for one made-up count of
        # elements, and this is its shape for another.
        self.other_shape: tuple[int, ...] | None = None

    @property
    def fixed_type(self) -> TensorType | None:
        return self.type if self.other_shape is None else None

    def __del__(self) -> None:
        """There is no handle to release."""

    @property
    def handle(self) -> int:  # type: ignore[override]
        if current_trace() is not self.scope.trace:
            raise TraceError(_ESCAPED)
        if self.type is None:
            raise TraceError(_DEPENDS_ON_DATA)
        if self.is_weak:
            self.scope.trace.needed_inputs |= self.inputs
        raise ValueNeededError(
            "an array has no value while its function is being traced, so Python and NumPy cannot "
            "read it, branch on it or slice by it; use ty.cond, ty.while_loop, ty.fori_loop, "
            "ty.where or ty.stack, tensoryard's functions in place of NumPy's, and "
            "a[i + ty.arange(k)] for a[i : i + k], or return the array and read it afterwards"
        )

    def note_shape_read(self) -> None:
        if self.other_shape is not None:
            raise TraceError(_DEPENDS_ON_DATA)
        if self.type is not None and self.type.shape:
            self.scope.trace.shaped_inputs |= self.inputs

    def note_shapes_compared(self, other: Value) -> None:
        if not isinstance(other, Slot) or other.inputs != self.inputs:
            self.scope.trace.shaped_inputs |= self.inputs | getattr(other, "inputs", 0)


_DEPENDS_ON_DATA = (
    "the extents of this array depend on its data, so a trace cannot know them; "
    "reduce it, or keep its shape fixed, as ty.where does"
)
_ESCAPED = (
    "this array was made in a trace, a loop's body or a branch that has ended; "
    "return it from there to use it"
)


def check_assignable(old: Value, new: Value) -> None:
    """A block runs any number of times, so it may assign only to arrays of its own."""
    if not (isinstance(old, Slot) and isinstance(new, Slot) and old.scope is new.scope):
        raise TraceError(
            "a traced function, a loop's body or a branch cannot assign to an array from outside "
            "it; pass the array as an operand or in the loop's state, and return it"
        )


@dataclass(eq=False)
class Input:
    slot: Slot
    label: str = ""
    stored_name: str = ""
    # Its mark, if it is a quantized or a sparse matrix.
    mark: object = None
    # An array that the function found outside its operands.
    captured: Array | None = None


class Trace:
    def __init__(self, session: Session, array_class: type[Array]) -> None:
        self.session = session
        self.body = Scope(self)
        self.inputs: list[Input] = []
        # A bit for each input whose extents Python has read, and so may have put in the program.
        self.shaped_inputs = 0
        # The same for the Python numbers whose values the function needs.
        self.needed_inputs = 0
        self.sources: dict[str, int] = {}
        # How much reason the program's work gives to send its call soon.
        self.weight = 0
        self._array_class = array_class
        self._open = [self.body]
        self._slot_count = 0
        self._statement_count = 0
        self._outside: dict[object, Slot] = {}

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @contextlib.contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        if len(self._open) > MAX_NESTING:
            raise InvalidArgumentError(
                f"loops and branches may be nested at most {MAX_NESTING} deep"
            )
        self._open.append(scope)
        try:
            yield
        finally:
            self._open.pop()

    def array(self, slot: Slot) -> Array:
        return self._array_class(self.session, slot)

    def new_slot(
        self, known: TensorType | None, device: str, inputs: int, scope: Scope | None = None
    ) -> Slot:
        self._slot_count += 1
        return Slot(scope or self._open[-1], self._slot_count, known, device, inputs)

    def add_input(self, known: TensorType, device: str, **source: Any) -> Slot:
        slot = self.new_slot(known, device, 1 << len(self.inputs), self.body)
        self.inputs.append(Input(slot, **source))
        return slot

    def stored_input(self, name: str, loaded: Array, mark: object) -> Array:
        """Stands for a name that each call reads, and that now holds `loaded`."""
        self.session._check_own(loaded)
        if name not in self._outside:
            known, device = loaded._full_type(), loaded._value.device
            self._outside[name] = self.add_input(known, device, stored_name=name, mark=mark)
        return self.array(self._outside[name])

    def slot_of(self, argument: Argument) -> Slot:
        """An array from outside the trace becomes an input, and a scalar a constant."""
        if isinstance(argument, np.ndarray):
            argument = self.constant(argument, "cpu")
        self.session._check_own(argument)
        value = argument._value
        if isinstance(value, Slot):
            if value.scope not in self._open:
                raise TraceError(_ESCAPED)
            return value
        if id(argument) not in self._outside:
            known = argument._full_type()
            self._outside[id(argument)] = self.add_input(known, value.device, captured=argument)
        return self._outside[id(argument)]

    def alias(self, slot: Slot, is_weak: bool) -> Array:
        """Another array for the same value, which the open block may assign to."""
        same = Slot(self._open[-1], slot.number, slot.type, slot.device, slot.inputs)
        same.is_weak, same.other_shape = is_weak, slot.other_shape
        return self.array(same)

    def strong(self, number: Array) -> Array:
        """A Python number as an array, whose dtype no longer gives way to others."""
        return self.alias(self.slot_of(number), is_weak=False)

    def constant(self, host: HostArray, device: str) -> Array:
        slot = self.new_slot(TensorType(host.dtype, host.shape), device, 0)
        self.add(encode_constant(host, device), [], [slot])
        return self.array(slot)

    def record(self, op: str, arguments: Sequence[Argument], settings: Attributes) -> list[Array]:
        arrays = [each for each in arguments if not isinstance(each, np.ndarray)]
        are_numbers = all(each._value.is_weak for each in arrays)
        if are_numbers and op != "convert":
            arguments = self._as_python_numbers(op, arguments)
        elif not are_numbers and op not in _TAKE_INDICES:
            arguments = self._with_numbers_converted(op, arguments)
        operands = [self.slot_of(each) for each in arguments]
        planned = plan_with_examples(self.session._planner, op, settings, operands)
        device, results = max(each.device for each in operands), []
        for known, other_shape in planned.types:
            results.append(self.new_slot(known, device, inputs_of(operands)))
            results[-1].other_shape = other_shape
            results[-1].is_weak = are_numbers and op != "convert"
        self.add(_wire.delimited(_OP, planned.callee), operands, results)
        self.weight += planned.weight
        return [self.array(each) for each in results]

    def _as_python_numbers(self, op: str, numbers: Sequence[Argument]) -> list[Argument]:
        """Python adds bools up as integers, and its integers do not overflow."""
        are_whole = all(each.dtype.kind in "bi" for each in numbers)
        if op == "pow" or (are_whole and op in _MAY_LEAVE_INT64):
            self.needed_inputs |= inputs_of(
                [self.slot_of(x) for x in numbers if not isinstance(x, np.ndarray)]
            )
        if op.startswith("bitwise") and op != "bitwise_invert":
            return list(numbers)
        return [self._counted(x) if x.dtype.kind == "b" else x for x in numbers]

    def _counted(self, truth: Argument) -> Argument:
        if isinstance(truth, np.ndarray):
            return truth.astype(np.int64)
        [count] = self.record("convert", [truth], attributes_from({"dtype": "int64"}))
        return self.alias(self.slot_of(count), is_weak=True)

    def _with_numbers_converted(self, op: str, arguments: Sequence[Argument]) -> list[Argument]:
        """Gives each weak operand the dtype that a Python number would take beside the others."""
        converted = list(arguments)
        first = int(op == "where")
        arrays = {
            i: x for i, x in enumerate(arguments) if i >= first and not isinstance(x, np.ndarray)
        }
        anchor = next((x for x in arrays.values() if not x._value.is_weak), None)
        for position, x in arrays.items():
            if anchor is None or not x._value.is_weak:
                continue
            settings = conversion_beside(anchor.dtype, x.dtype.kind, op)
            if settings and settings["dtype"] != x.dtype.name:
                [converted[position]] = self.record("convert", [x], attributes_from(settings))
        return converted

    def add(self, kind: bytes, operands: Sequence[Slot], results: Sequence[Slot]) -> None:
        """Appends a statement, whose kind is encoded, and notes the line that called for it."""
        self._statement_count += 1
        if self._statement_count > MAX_STATEMENTS:
            raise InvalidArgumentError(
                f"a program has at most {MAX_STATEMENTS} ops and constants; Python's loops are "
                "unrolled in a trace, so use ty.fori_loop or ty.while_loop"
            )
        source = self.sources.setdefault(_calling_line(), len(self.sources) + 1)
        numbers = {"operands": [x.number for x in operands], "results": [x.number for x in results]}
        self._open[-1].statements.append(_wire.encode("Statement", source=source, **numbers) + kind)


def inputs_of(slots: Sequence[Slot]) -> int:
    inputs = 0
    for slot in slots:
        inputs |= slot.inputs
    return inputs


def encode_constant(host: HostArray, device: str) -> bytes:
    tensor = {**TensorType(host.dtype, host.shape).to_wire(), "data": host.tobytes()}
    return _wire.encode("Statement", constant={"tensor": tensor, "on_host": device == "cpu"})


def _calling_line() -> str:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    # A path could tell a program's other users more than its author meant to.
    name = os.path.basename(frame.f_code.co_filename).encode(errors="replace").decode()
    return f"{name}:{frame.f_lineno}"
