"""Functions that are traced once, and then run in the daemon as one command."""

from __future__ import annotations

import contextlib
import functools
import inspect
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensoryard._arrays._array import Argument, Array
from tensoryard._arrays._scalars import holds
from tensoryard._arrays._value import Value
from tensoryard._arrays._views import check_write
from tensoryard._dtypes import HostArray, TensorType, int64
from tensoryard._errors import DTypeError, InvalidArgumentError, TraceError
from tensoryard._programs import _trees
from tensoryard._programs._tracing import (
    Input,
    Scope,
    Slot,
    Trace,
    ValueNeededError,
    current_trace,
    encode_constant,
)
from tensoryard._sessions import _names
from tensoryard._sessions._connecting import current_session
from tensoryard._sessions._marks import SparseMark, text_of
from tensoryard._sessions._plans import weight_of
from tensoryard._sessions._session import Session, entered
from tensoryard._transport import _wire
from tensoryard._transport._commands import frame_for, scalar_header

__all__ = ["Compiled", "compile"]

_MAGIC_AND_FORMAT = b"\x89TYPRG\r\n" + struct.pack("<I", 1)
_MAX_PROGRAM_BYTES = 128 << 20
_MOST_TRACES_KEPT = 256
_NUMBER_TYPES = (bool, int, float, complex)


def is_number(leaf: object) -> bool:
    """Whether it is a Python number that a 64-bit dtype holds."""
    return type(leaf) in _NUMBER_TYPES and (type(leaf) is not int or holds(int64, leaf))


def is_array_like(leaf: object) -> bool:
    return not isinstance(leaf, type) and (
        hasattr(leaf, "__array__") or hasattr(leaf, "__dlpack__")
    )


def find_session(leaves: Sequence[Any], *functions: Callable[..., Any]) -> Session:
    """That of an operand, or of an array that a function refers to, or else the current one."""
    for leaf in leaves:
        if isinstance(leaf, Array):
            return leaf._session
    for function in filter(inspect.isfunction, functions):
        outside = [function.__globals__.get(name) for name in function.__code__.co_names]
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                outside.insert(0, cell.cell_contents)
        for each in outside:
            if isinstance(each, _trees.Wrapper):
                contents = each._unwrap()[0]
                each = contents[0] if isinstance(contents, tuple) else contents
            if isinstance(each, (Array, Session)):
                return each if isinstance(each, Session) else each._session
    return current_session()


class _Recording:
    """One run of a function in a trace. Leaves at the `fixed` positions are passed as they are."""

    def __init__(self, function: Callable[..., Any], call: _Call, fixed: frozenset[int]) -> None:
        self.trace = trace = Trace(call.session, Array)
        # The position of each input among the leaves, and the array that stands for it.
        self.operands: dict[int, Array] = {}
        labels = _labels(function, call.structure)
        settings = _trees.settings_of_leaves(call.structure)
        for position in call.operand_positions(fixed):
            leaf, label = call.leaves[position], labels[position]
            if isinstance(leaf, Array):
                known, mark = leaf._full_type(), next(iter(settings[position]), None)
                slot = trace.add_input(known, leaf._value.device, label=label, mark=mark)
            else:
                slot = trace.add_input(TensorType(np.asarray(leaf).dtype, ()), "cpu", label=label)
                slot.is_weak = True
            self.operands[position] = trace.array(slot)
        self.returned: list[Any] = []
        self.structure: _trees.Structure = None
        self._call = call

    def run(self, function: Callable[..., Any], form: _trees.Form = None) -> _Recording:
        pairs = zip(self._call.firsts, self._call.leaves, strict=True)
        leaves = (self.operands.get(first, leaf) for first, leaf in pairs)
        given: list[Any] = []
        with self.resumed():
            arguments, keywords = _trees.unflatten(self._call.structure, leaves)
            _trees.flatten((arguments, keywords), given)
            self.structure = _trees.flatten(function(*arguments, **keywords), self.returned, form)
        kept: list[Any] = []
        _trees.flatten((arguments, keywords), kept)
        known = set(map(id, [*self.operands.values(), *given, *self.returned]))
        if any(isinstance(leaf, Array) and id(leaf) not in known for leaf in kept):
            raise TraceError(
                "the function put a new array in a list or dict that it was given, which its "
                "caller would not see; return the array"
            )
        return self

    def numbers(self, inputs: int) -> set[int]:
        """The positions of those Python numbers among the inputs that have their bit set."""
        return {
            position
            for bit, position in enumerate(self.operands)
            if inputs >> bit & 1 and is_number(self._call.leaves[position])
        }

    def suspects(self, error: Exception) -> set[int]:
        """The numbers that may have caused an error. Some code takes only a real Python number."""
        return self.numbers(self.trace.needed_inputs if isinstance(error, ValueNeededError) else -1)

    @contextlib.contextmanager
    def resumed(self) -> Iterator[None]:
        token = entered.set((*entered.get(), self.trace.session))
        try:
            with self.trace.recording():
                yield
        finally:
            entered.reset(token)

    def assigned_operands(self) -> dict[int, Array]:
        pairs = zip(self.operands.items(), self.trace.inputs, strict=False)
        return {position: x for (position, x), given in pairs if x._value is not given.slot}

    def encode(self, results: Sequence[Slot], names: Sequence[str], embeds: bool) -> HostArray:
        """With `embeds`, the arrays that the function found outside become constants."""
        trace, body, inputs = self.trace, Scope(self.trace), []
        for each in trace.inputs:
            if embeds and each.captured is not None:
                _check_size(each.captured.nbytes)
                constant = encode_constant(each.captured.numpy(), each.slot.device)
                body.statements.append(
                    _wire.encode("Statement", results=[each.slot.number]) + constant
                )
                continue
            body.parameters.append(each.slot.number)
            inputs.append(_describe(each, bool(each.slot.inputs & trace.shaped_inputs)))
        body.statements += trace.body.statements
        head = _wire.encode(
            "Program", inputs=inputs, result_names=names, sources=list(trace.sources)
        )
        encoded = head + _wire.delimited(_wire.tag("Program", "body"), body.encode(results))
        _check_size(len(_MAGIC_AND_FORMAT) + len(encoded))
        return np.frombuffer(_MAGIC_AND_FORMAT + encoded, np.uint8)


def _describe(given: Input, is_exact: bool) -> dict[str, Any]:
    known = given.slot.type and given.slot.type.to_wire()
    return {
        "label": given.label,
        "stored_name": given.stored_name,
        "type": known,
        "exact_shape": is_exact,
        "mark": text_of(given.mark),
    }


def _check_size(size: int) -> None:
    if size > _MAX_PROGRAM_BYTES:
        raise InvalidArgumentError(
            f"a program takes at most {_MAX_PROGRAM_BYTES} bytes with the arrays in it, and this "
            f"needs {size}; store large arrays under names, and load them in the function"
        )


def _labels(function: Callable[..., Any], structure: _trees.Structure) -> list[str]:
    """What to call each leaf of a call's arguments and keywords in a message."""
    names = inspect.getargs(function.__code__).args if inspect.isfunction(function) else []
    labels = []
    for path in _trees.paths(structure):
        group, key, *rest = path.split("/")
        is_named = group == "0" and int(key) < len(names)
        labels.append("/".join([names[int(key)] if is_named else key, *rest]))
    return labels


class _Call(NamedTuple):
    """A call's arguments and keywords, flattened, with every array among them in the daemon."""

    session: Session
    structure: _trees.Structure
    leaves: list[Any]
    # For each leaf, its own position, or the first at which the same Array is given.
    firsts: list[int]

    @classmethod
    def of(
        cls,
        function: Callable[..., Any],
        tree: object,
        session: Session | None,
        form: _trees.Form = None,
    ) -> _Call:
        leaves: list[Any] = []
        structure = _trees.flatten(tree, leaves, form)
        session = session or find_session(leaves, function)
        firsts = list(range(len(leaves)))
        seen: dict[int, int] = {}
        for position, leaf in enumerate(leaves):
            if isinstance(leaf, Array):
                session._check_own(leaf)
                firsts[position] = seen.setdefault(id(leaf), position)
            elif is_array_like(leaf):
                leaves[position] = session.put(leaf)
        return cls(session, structure, leaves, firsts)

    def operand_positions(self, fixed: frozenset[int]) -> list[int]:
        return [
            position
            for position, leaf in enumerate(self.leaves)
            if self.firsts[position] == position
            and (isinstance(leaf, Array) or (is_number(leaf) and position not in fixed))
        ]

    def key(self, fixed: frozenset[int]) -> object:
        """Calls with one key can share a program."""
        parts: list[object] = [self.structure, *self.firsts]
        for position, leaf in enumerate(self.leaves):
            if isinstance(leaf, Array):
                parts.append((leaf._full_type(), leaf._value.device))
            elif is_number(leaf):
                # The text tells 0.0 from -0.0, and finds NaN equal to itself.
                parts.append(repr(leaf) if position in fixed or type(leaf) is bool else type(leaf))
            elif type(leaf).__hash__ is None:
                raise DTypeError(f"an operand must be an array, a number or hashable, got {leaf!r}")
            else:
                parts.append((type(leaf), leaf))
        return tuple(parts)


class _Program:
    """A recording that has been sent to the daemon."""

    def __init__(self, recording: _Recording) -> None:
        trace = recording.trace
        self._positions = list(recording.operands)
        self._structure = recording.structure
        assigned = recording.assigned_operands()
        self._assigned = list(assigned)
        # What was returned, with `Array` itself in place of each array.
        self._returned = [Array if isinstance(x, Array) else x for x in recording.returned]
        arrays = [x for x in recording.returned if isinstance(x, Array)]
        results = [trace.slot_of(x) for x in (*arrays, *assigned.values())]
        self._captured = [x.captured for x in trace.inputs if x.captured is not None]
        self._captured_types = self._types_of_captured()
        stored = [x for x in trace.inputs if x.stored_name]
        self._shaped_names = {
            x.stored_name: (x.slot.type, x.mark)
            for x in stored
            if x.slot.inputs & trace.shaped_inputs or isinstance(x.mark, SparseMark)
        }
        # A name may have another shape at each call, and so may what is computed from it.
        variable = sum(x.slot.inputs for x in stored) & ~trace.shaped_inputs
        self._results = [
            (None if x.inputs & variable and x.type and x.type.shape else x.fixed_type, x.device)
            for x in results
        ]
        self._weight = trace.weight
        names = [str(number) for number in range(len(results))]
        self._code = trace.session.put(recording.encode(results, names, embeds=False), "cpu")._value
        self._callee = _wire.encode("ProgramCall", handle=self._code.handle)

    def _types_of_captured(self) -> list[tuple[TensorType, str]]:
        return [(x._full_type(), x._value.device) for x in self._captured]

    def is_current(self, session: Session) -> bool:
        """Whether what it reads besides its operands still has the types that were traced."""
        if self._types_of_captured() != self._captured_types:
            return False
        names = self._shaped_names
        return not names or _names.types_and_marks(session, list(names)) == list(names.values())

    def run(self, call: _Call) -> Any:
        if not self._assigned:
            made = self._send(call)
        else:
            for position in self._assigned:
                # The writer is whoever called Compiled.__call__, which came here through _run.
                check_write(call.leaves[position], 3)
            with call.session._assigning:
                made = self._send(call)
                for position, value in zip(
                    self._assigned, made[-len(self._assigned) :], strict=True
                ):
                    call.leaves[position]._become(value)
        arrays = (Array(call.session, value) for value in made)
        leaves = (next(arrays) if each is Array else each for each in self._returned)
        return _trees.unflatten(self._structure, leaves)

    def _send(self, call: _Call) -> list[Value]:
        session = call.session
        given: list[Argument | complex] = [call.leaves[position] for position in self._positions]
        values, scalars = [], b""
        for position, operand in enumerate([*given, *self._captured]):
            if isinstance(operand, Array):
                values.append(operand._value)
            else:
                number = np.asarray(operand)
                scalars += scalar_header(position, number.dtype)[0] + number.tobytes()
        made = [
            Value(session._pipeline, next(session._handles), device, known, weight_of(known))
            for known, device in self._results
        ]
        if made:
            frame = frame_for("program", len(self._callee), len(values), len(made), len(scalars))
            operands, results = ([value.handle for value in group] for group in (values, made))
            command = frame.command(self._callee, operands, results, scalars)
            session._pipeline.send(command, self._weight, made[0].handle)
        return made


class Compiled:
    """What `compile` returns. Call it as you would the function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        # For each structure of arguments, the numbers whose values the function has needed.
        self._fixed: dict[_trees.Structure, frozenset[int]] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else functools.partial(self, instance)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if current_trace() is not None:
            return self._function(*arguments, **keywords)
        return self._run(_Call.of(self._function, (arguments, keywords), None))

    def trace(self, /, *examples: Any, **keywords: Any) -> HostArray:
        """The program for operands like these, as bytes that `Session.store` can keep.

        Each array and number among the examples becomes an operand. Arrays that the function
        finds elsewhere are copied into the program; names that it loads are read at each call.
        """
        if current_trace() is not None:
            raise TraceError("trace() cannot be called within another trace")
        call = _Call.of(self._function, (examples, keywords), None, lambda x: x._as_one_array())
        # One example may stand for several operands.
        call = call._replace(firsts=list(range(len(call.leaves))))
        if any(type(leaf) is int and not is_number(leaf) for leaf in call.leaves):
            raise InvalidArgumentError("an integer operand must fit in int64")
        recording = _Recording(self._function, call, frozenset())
        try:
            recording.run(self._function, lambda x: x._untransposed())
        except (TraceError, TypeError) as error:
            labels = _labels(self._function, call.structure)
            if suspects := [labels[position] for position in sorted(recording.suspects(error))]:
                raise TraceError(
                    f"{error}. The numbers among the examples ({', '.join(suspects)}) are traced "
                    "too; fix one whose value the function needs with functools.partial"
                ) from error
            raise
        if all(each is None for each in recording.returned):
            raise TraceError("a stored program must return its results, and this returned none")
        with recording.resumed():
            results = [recording.trace.slot_of(call.session.put(x)) for x in recording.returned]
        names = [path or "result" for path in _trees.paths(recording.structure)]
        return recording.encode(results, names, embeds=True)

    def _run(self, call: _Call) -> Any:
        programs = call.session._traces.setdefault(self, {})
        program = programs.get(call.key(self._fixed.get(call.structure, frozenset())))
        if program is None or not program.is_current(call.session):
            program = _Program(self._record(call))
            if len(programs) >= _MOST_TRACES_KEPT:
                programs.clear()
            programs[call.key(self._fixed[call.structure])] = program
        return program.run(call)

    def _record(self, call: _Call) -> _Recording:
        """Numbers are operands, unless the function turns out to need their values."""
        fixed = self._fixed.get(call.structure, frozenset())
        while True:
            # A bool has only two values, and `flag is True` would not notice a traced one.
            flags = {position for position, leaf in enumerate(call.leaves) if type(leaf) is bool}
            recording = _Recording(self._function, call, fixed | flags)
            try:
                needed = recording.run(self._function).numbers(recording.trace.needed_inputs)
            except Exception as error:
                if not (needed := recording.suspects(error)):
                    raise
            if not needed:
                self._fixed[call.structure] = fixed
                return recording
            fixed |= needed


def compile(function: Callable[..., Any], /) -> Compiled:
    """Makes a function of arrays run in the daemon as one command, with the same results.

    It is traced once for each set of operand types, so its Python code runs only then, and cannot
    read an array's value. Loops and branches on values go through while_loop, fori_loop and cond.

    >>> @ty.compile
    ... def distance(a, b):
    ...     return ty.sqrt(((a - b) ** 2).sum())
    >>> print(distance(ty.asarray([3.0, 4.0]), ty.zeros(2)))
    5.0
    """
    if not callable(function):
        raise DTypeError(f"compile: needs a function, got {function!r}")
    return function if isinstance(function, Compiled) else Compiled(function)


def run_once(session: Session, function: Callable[[], Any]) -> Any:
    """Traces a function that has no operands, and runs it."""
    call = _Call.of(function, ((), {}), session)
    return _Program(_Recording(function, call, frozenset()).run(function)).run(call)
