"""Loops and branches that run in the daemon. Their functions are traced, in a trace or not."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard._arrays._scalars import dtype_beside_kind
from tensoryard._dtypes import TensorType, int64
from tensoryard._errors import DTypeError, InvalidArgumentError, TraceError
from tensoryard._programs import _trees
from tensoryard._programs._compiling import find_session, is_array_like, is_number, run_once
from tensoryard._programs._tracing import Scope, Slot, Trace, current_trace, inputs_of
from tensoryard._transport import _wire
from tensoryard._transport._pipeline import URGENT

__all__ = ["cond", "fori_loop", "while_loop"]

_State = TypeVar("_State")
_Result = TypeVar("_Result")


def while_loop(
    condition: Callable[[_State], Any], body: Callable[[_State], _State], state: _State
) -> _State:
    """Repeats `state = body(state)` while `condition(state)` is true, and returns the last state.

    The state is an array or a number, or tuples, lists and dicts of them. Its shapes and dtypes
    must stay the same.

    >>> print(ty.while_loop(lambda x: x < 100, lambda x: 2 * x, ty.asarray(1)))
    128
    """
    trace = current_trace()
    if trace is None:
        return _outside_a_trace(while_loop, [condition, body], condition, body, state)  # type: ignore[no-any-return]
    loop = _Loop(trace, "while_loop", lambda _, state: body(state), state, is_counted=False)
    if loop.needs_first_round_apart:
        return cond(  # type: ignore[no-any-return]
            trace.array(_flag(trace, "while_loop", condition(loop.first_state()))),
            lambda: while_loop(condition, body, loop.first_round(None)),
            loop.first_state,
        )
    scope = Scope(trace)
    with trace.inside(scope):
        flag = _flag(trace, "while_loop", condition(loop.parameters(scope)))
    blocks = _field("Statement.WhileLoop", "condition", scope.encode([flag]))
    blocks += _field("Statement.WhileLoop", "body", loop.body)
    return loop.finish(_field("Statement", "while_loop", blocks), [])  # type: ignore[no-any-return]


def fori_loop(
    start: int | Array, stop: int | Array, body: Callable[[Any, _State], _State], state: _State
) -> _State:
    """Does `state = body(i, state)` for each i in range(start, stop), and returns the last state.

    `i` is a traced integer: it can index, as in `a[i]`, and take part in arithmetic, but cannot
    bound a slice. The state is as in while_loop.

    >>> a = ty.asarray([1, 2, 3])
    >>> print(ty.fori_loop(0, 3, lambda i, total: total + a[i], 0))
    6
    """
    trace = current_trace()
    if trace is None:
        return _outside_a_trace(fori_loop, [body], start, stop, body, state)  # type: ignore[no-any-return]
    start, stop = _trees.plain(start), _trees.plain(stop)
    bounds = [_slot(trace, "fori_loop", each) for each in (start, stop)]
    for known in (_type_of("fori_loop", each) for each in bounds):
        if known.shape or not np.can_cast(known.dtype, int64):
            raise DTypeError(f"fori_loop: the bounds must be integers, got {_text(known)}")
    loop = _Loop(trace, "fori_loop", body, state, is_counted=True)
    if loop.needs_first_round_apart:
        first, last = (trace.alias(_as_int64(trace, each), is_weak=True) for each in bounds)

        def rounds() -> Any:
            return fori_loop(first + 1, last, body, loop.first_round(first))

        if isinstance(start, Array) or isinstance(stop, Array) or start >= stop:
            return cond(first < last, rounds, loop.first_state)  # type: ignore[no-any-return]
        return rounds()  # type: ignore[no-any-return]
    block = _field("Statement.CountedLoop", "body", loop.body)
    return loop.finish(_field("Statement", "counted_loop", block), bounds)  # type: ignore[no-any-return]


def cond(
    flag: Any, if_true: Callable[..., _Result], if_false: Callable[..., _Result], *operands: Any
) -> _Result:
    """Runs `if_true(*operands)` if the flag's one element is true, and else `if_false(*operands)`.

    Only the chosen one runs. Both must return the same structure, shapes and dtypes.

    >>> x = ty.asarray(-4.0)
    >>> print(ty.cond(x < 0, ty.negative, ty.sqrt, x))
    4.0
    """
    trace = current_trace()
    leaves: list[Any] = []
    structure = _trees.flatten(operands, leaves)
    if not isinstance(flag := _trees.plain(flag), Array):
        # New objects keep the function's assignments from reaching the caller, as in a trace.
        copies = (x.__copy__() if isinstance(x, Array) else x for x in leaves)
        return (if_true if flag else if_false)(*_trees.unflatten(structure, copies))
    if trace is None:
        return _outside_a_trace(cond, [], flag, if_true, if_false, *operands)  # type: ignore[no-any-return]
    chooser = _flag(trace, "cond", flag)
    passed = {i: trace.slot_of(x) for i, x in enumerate(leaves) if isinstance(x, Array)}
    scopes, returned = [Scope(trace), Scope(trace)], []
    for scope, function in zip(scopes, (if_true, if_false), strict=True):
        given = {i: trace.array(_parameter(scope, slot)) for i, slot in passed.items()}
        with trace.inside(scope):
            arguments = (given.get(i, leaf) for i, leaf in enumerate(leaves))
            returned.append(_trees.settled(function(*_trees.unflatten(structure, arguments))))
    shared = _trees.flatten(returned[0], [])
    sides = [_trees.leaves_like(shared, each, "cond: the branches differ") for each in returned]
    pairs = [_agreeing(trace, scopes, pair) for pair in zip(*sides, strict=True)]
    blocks = b"".join(
        _field("Statement.Branch", name, scopes[side].encode([pair[side] for pair in pairs]))
        for side, name in enumerate(("if_true", "if_false"))
    )
    results = [_like(trace, pair, inputs_of([chooser, *pair])) for pair in pairs]
    trace.add(_field("Statement", "branch", blocks), [chooser, *passed.values()], results)
    return _trees.unflatten(shared, map(trace.array, results))  # type: ignore[no-any-return]


def _outside_a_trace(
    construct: Callable[..., Any], functions: Sequence[Callable[..., Any]], *arguments: Any
) -> Any:
    leaves: list[Any] = []
    _trees.flatten(arguments, leaves)
    return run_once(find_session(leaves, *functions), lambda: construct(*arguments))


def _field(message: str, name: str, payload: bytes) -> bytes:
    return _wire.delimited(_wire.tag(message, name), payload)


def _text(known: TensorType) -> str:
    return f"{known.dtype} {known.shape}"


def _slot(trace: Trace, construct: str, leaf: Any) -> Slot:
    if is_number(leaf):
        slot = trace.slot_of(np.asarray(leaf))
        slot.is_weak = True
        return slot
    if not is_array_like(leaf):
        hint = "; does a function lack its return?" if leaf is None else ""
        raise TraceError(f"{construct}: an array or a number was wanted, got {leaf!r}{hint}")
    return trace.slot_of(leaf if isinstance(leaf, Array) else trace.session.put(leaf))


def _as_int64(trace: Trace, bound: Slot) -> Slot:
    return (
        bound if bound.is_weak else trace.slot_of(trace.array(bound)._apply("convert", dtype=int64))
    )


def _type_of(construct: str, slot: Slot) -> TensorType:
    if slot.fixed_type is None:
        raise TraceError(f"{construct}: cannot pass on an array whose shape depends on its data")
    return slot.fixed_type


def _flag(trace: Trace, construct: str, flag: Any) -> Slot:
    slot = _slot(trace, construct, flag)
    known = _type_of(construct, slot)
    if any(extent != 1 for extent in known.shape):
        raise InvalidArgumentError(
            f"{construct}: a condition must have one element, got {_text(known)}; "
            "use ty.any or ty.all"
        )
    return slot


def _like(trace: Trace, slots: Sequence[Slot], inputs: int, scope: Scope | None = None) -> Slot:
    """A new slot that can hold any of these, which have one type."""
    slot = trace.new_slot(slots[0].type, max(each.device for each in slots), inputs, scope)
    slot.is_weak = all(each.is_weak for each in slots)
    slot.other_shape = slots[0].other_shape
    return slot


def _parameter(scope: Scope, given: Slot) -> Slot:
    slot = _like(scope.trace, [given], given.inputs, scope)
    scope.parameters.append(slot.number)
    return slot


def _gives_way(number: Slot, other: Slot) -> bool:
    """Whether a Python number must take another value's type, for the two to share a slot."""
    if not number.is_weak or number.type is None or other.type is None:
        return False
    if dtype_beside_kind(other.type.dtype, number.type.dtype.kind) != other.type.dtype:
        return False
    return not other.is_weak or number.type != other.type


def _converted(trace: Trace, number: Slot, like: Slot) -> Slot:
    array, example = trace.strong(trace.array(number)), trace.array(like)
    if array.dtype != example.dtype:
        array = array._apply("convert", dtype=example.dtype)
    if example.ndim > 0:
        array = array._apply("broadcast_to", shape=example.shape)
    slot = trace.slot_of(array if like.is_weak else array.to_device(like.device))
    slot.is_weak = like.is_weak
    return slot


def _agreeing(trace: Trace, scopes: Sequence[Scope], returned: Sequence[Any]) -> list[Slot]:
    """One result of each of two branches, in the same type."""
    pair = []
    for scope, leaf in zip(scopes, returned, strict=True):
        with trace.inside(scope):
            pair.append(_slot(trace, "cond", leaf))
    for side, scope in enumerate(scopes):
        if _gives_way(pair[side], pair[1 - side]):
            with trace.inside(scope):
                pair[side] = _converted(trace, pair[side], pair[1 - side])
    one, other = (_type_of("cond", each) for each in pair)
    if one != other:
        error = DTypeError if one.shape == other.shape else InvalidArgumentError
        raise error(f"cond: one branch gives {_text(one)}, and the other {_text(other)}")
    return pair


class _Loop:
    """A loop's first state, and its body, which is traced at once."""

    def __init__(
        self,
        trace: Trace,
        construct: str,
        body: Callable[[Any, Any], Any],
        state: Any,
        is_counted: bool,
    ) -> None:
        self._trace = trace
        self._construct = construct
        leaves: list[Any] = []
        self._structure = _trees.flatten(state, leaves)
        self._first = [_slot(trace, construct, leaf) for leaf in leaves]
        self._step = body
        scope, index = Scope(trace), None
        if is_counted:
            slot = trace.new_slot(TensorType(int64, ()), "cpu", 0, scope)
            slot.is_weak = True
            scope.parameters.append(slot.number)
            index = trace.array(slot)
        with trace.inside(scope):
            self._next = self._round(index, self.parameters(scope))
        # A number in the state, as in `total = 0`, may come back as an array or a wider number.
        self.needs_first_round_apart = any(map(_gives_way, self._first, self._next))
        if not self.needs_first_round_apart:
            self._check_types()
        self.body = scope.encode(self._next)

    def first_state(self) -> Any:
        arrays = [self._trace.alias(each, each.is_weak) for each in self._first]
        return _trees.unflatten(self._structure, iter(arrays))

    def first_round(self, index: Array | None) -> Any:
        """Traces the body again, outside the loop, and gives the next state."""
        slots = self._round(index, self.first_state())
        return _trees.unflatten(self._structure, map(self._trace.array, slots))

    def parameters(self, scope: Scope) -> Any:
        arrays = [self._trace.array(_parameter(scope, each)) for each in self._first]
        return _trees.unflatten(self._structure, iter(arrays))

    def finish(self, kind: bytes, bounds: Sequence[Slot]) -> Any:
        trace = self._trace
        inputs = inputs_of([*bounds, *self._first, *self._next])
        results = [_like(trace, pair, inputs) for pair in zip(self._first, self._next, strict=True)]
        trace.add(kind, [*bounds, *self._first], results)
        trace.weight += URGENT
        return _trees.unflatten(self._structure, map(trace.array, results))

    def _round(self, index: Array | None, state: Any) -> list[Slot]:
        problem = f"{self._construct}: the body must return the next state"
        leaves = _trees.leaves_like(self._structure, self._step(index, state), problem)
        slots = [_slot(self._trace, self._construct, leaf) for leaf in leaves]
        return [
            _converted(self._trace, slot, first) if _gives_way(slot, first) else slot
            for slot, first in zip(slots, self._first, strict=True)
        ]

    def _check_types(self) -> None:
        for path, *pair in zip(
            _trees.paths(self._structure, "state"), self._first, self._next, strict=True
        ):
            before, after = (_type_of(self._construct, each) for each in pair)
            if before != after:
                error = DTypeError if before.shape == after.shape else InvalidArgumentError
                raise error(
                    f"{self._construct}: {path} must keep its type, but the body takes "
                    f"{_text(before)} and returns {_text(after)}"
                )
