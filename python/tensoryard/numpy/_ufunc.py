"""NumPy's ufuncs. NumPy itself says which dtypes a call computes in, and the daemon computes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensoryard._arrays._array import Argument, Array, Device
from tensoryard._arrays._scalars import scalar_beside
from tensoryard._dtypes import DType, as_dtype
from tensoryard._errors import DTypeError, InvalidArgumentError
from tensoryard._programs._tracing import current_trace
from tensoryard._sessions._plans import keep
from tensoryard.numpy import _folding, _layout, _repeating, _segments
from tensoryard.numpy._conversion import converted, ours
from tensoryard.numpy._fallback import run_in_numpy
from tensoryard.numpy._ndarray import holds_ours, known, ndarray, result, scalar
from tensoryard.numpy._protocols import is_foreign
from tensoryard.numpy._registry import OURS, UnsupportedError
from tensoryard.numpy._surface import NUMBERS

# A Python number takes the dtype of what stands beside it. In a trace, an Array can stand for one.
_WEAK = {"i": int, "f": float, "c": complex}
_WEAK_TYPES = frozenset(_WEAK.values())
_OURS_OR_NUMBERS = NUMBERS | {ndarray, scalar}
_COMPARISONS = frozenset({"equal", "greater", "greater_equal", "less", "less_equal", "not_equal"})


class _Loop(NamedTuple):
    inputs: tuple[DType, ...]
    outputs: tuple[DType, ...]
    # Whether arrays must be converted to `inputs` first. If not, the daemon promotes them so.
    converts: bool
    # An op, or a function of arrays that have the dtypes of `inputs`.
    compute: str | Callable[..., Any]


class ufunc:  # noqa: N801
    """A function on each element, with `reduce`, `accumulate`, `outer` and `at`."""

    __module__ = "tensoryard.numpy"

    def __init__(
        self,
        reference: np.ufunc,
        compute: str | Callable[..., Any] | None,
        on_complex: Callable[..., Any] | None = None,
    ) -> None:
        """`compute` is as in a _Loop, or None. `on_complex` replaces it for complex numbers."""
        self._reference = reference
        self._compute = compute
        self._on_complex = on_complex
        self._loops: dict[object, _Loop] = {}
        self.__doc__ = reference.__doc__
        OURS[reference] = self

    def __getattr__(self, name: str) -> Any:
        """NumPy's `nin`, `identity`, `__name__` and so on."""
        return getattr(self._reference, name)

    def __repr__(self) -> str:
        return f"<tensoryard.numpy.ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return str(self.__name__)

    def _resolve(self, kinds: tuple[Any, ...], dtype: Any = None, **rule: Any) -> _Loop:
        reference = self._reference
        if self._compute is None:
            raise UnsupportedError(f"the daemon has no {reference.__name__}")
        if self._compute in _COMPARISONS and int in [k for k in kinds if isinstance(k, type)]:
            # NumPy compares any Python integer exactly, in a loop over objects.
            beside = next((each for each in kinds if not isinstance(each, type)), None)
            if beside is not None and beside.kind in "iu":
                kinds = (beside, beside)
        if dtype is not None:
            rule["signature"] = (None,) * reference.nin + (np.dtype(dtype),) * reference.nout
        found = reference.resolve_dtypes((*kinds, *[None] * reference.nout), **rule)
        dtypes = tuple(map(as_dtype, found))
        inputs, outputs = dtypes[: reference.nin], dtypes[reference.nin :]
        sent = [to if isinstance(k, type) else k for k, to in zip(kinds, inputs, strict=True)]
        is_promotion = all(each.isbuiltin == 1 for each in sent) and all(
            np.result_type(*sent) == each for each in inputs
        )
        on_complex = self._on_complex if inputs[0].kind == "c" else None
        return _Loop(inputs, outputs, not is_promotion, on_complex or self._compute)

    def apply(self, *inputs: Any) -> Any:
        """A call with no options."""
        session, key = _repeating.signature(self, inputs)
        if session is not None:
            if (shortcut := session._shortcuts.get(key)) is not None:
                if (made := _repeating.take(shortcut, session, inputs)) is not None:
                    return made
            elif not session._shortcuts.is_repeat(key):
                key = None
        try:
            return self._run(inputs, None, key if session else None)
        except DTypeError:
            pass
        return run_in_numpy(self._reference, self.__name__, inputs, {})

    def _run(
        self, inputs: Sequence[Any], rule: dict[str, Any] | None, repeat: object = None
    ) -> Any:
        """`repeat` is the signature of a call that has come before, and may get a shortcut."""
        inputs, anchor = _operands(inputs)
        arrays = [x for x in inputs if isinstance(x, (ndarray, Array))]
        if not arrays:
            return _as_scalars(self._reference(*inputs, **(rule or {})), anchor)
        kinds = [_kind_of(x) for x in inputs]
        key = tuple(kinds)
        loop = self._resolve(key, **rule) if rule else self._loops.get(key)
        if loop is None:
            loop = self._loops[key] = self._resolve(key)
        if not isinstance(op := loop.compute, str):
            return self._composed(inputs, loop, arrays[0].device)
        arguments = [_argument(x, to, loop, op) for x, to in zip(inputs, loop.inputs, strict=True)]
        is_checked = op == "pow" and loop.inputs[1].kind == "i"
        if is_checked and not isinstance(inputs[1], (ndarray, Array)) and inputs[1] < 0:
            raise InvalidArgumentError("Integers to negative integer powers are not allowed")
        session = arrays[0].device.session
        made = session._call(op, arguments)[0]
        dtype, shape = made._full_type()
        order = _shared_order(inputs, shape) if len(shape) > 1 and op != "matmul" else None
        if dtype != loop.outputs[0]:
            made = made._apply("convert", dtype=loop.outputs[0])
        elif repeat and not (loop.converts or is_checked):
            shortcut = _repeating.shortcut_for(session, op, inputs, loop.inputs, order)
            keep(session._shortcuts, repeat, shortcut)
        return result(made, order)

    def _composed(self, inputs: Sequence[Any], loop: _Loop, device: Device) -> Any:
        arrays = [
            ours(x).astype(dtype, copy=False)
            if isinstance(x, (ndarray, Array))
            else known(np.asarray(x, dtype)[()], device)
            for x, dtype in zip(inputs, loop.inputs, strict=True)
        ]
        made = loop.compute(*arrays)  # type: ignore[operator]
        if len(loop.outputs) == 1:
            return made.astype(loop.outputs[0], copy=False)
        return tuple([x.astype(to, copy=False) for x, to in zip(made, loop.outputs, strict=True)])

    def __call__(self, *arguments: Any, out: Any = None, where: Any = True, **options: Any) -> Any:
        count = self._reference.nin
        is_plain = len(arguments) == count and out is None and where is True and not options
        if is_plain and _OURS_OR_NUMBERS.issuperset(map(type, arguments)):
            return self.apply(*arguments)
        if any(map(is_foreign, arguments)):
            chosen = ({} if where is True else {"where": where}) | (
                {} if out is None else {"out": out}
            )
            return self._reference(*arguments, **chosen, **options)
        if not count <= len(arguments) <= self._reference.nargs:
            raise TypeError(f"{self.__name__}() takes {count} operands, got {len(arguments)}")
        inputs = arguments[:count]
        given = arguments[count:] or (out if isinstance(out, tuple) else (out,))
        targets = (*[None if each is ... else each for each in given], None)[: self._reference.nout]
        options.pop("subok", None)
        if self._reference is np.vecdot and "axis" in options:
            axis = options.pop("axis")
            inputs = tuple([OURS[np.moveaxis](x, axis, -1) for x in inputs])
        try:
            rule = {name: each for name, each in options.items() if name != "order"}
            if not rule.keys() <= {"dtype", "casting"}:
                raise UnsupportedError(f"{self.__name__} does not take {', '.join(rule)}")
            made = self._run(inputs, rule) if rule or self._compute is None else self.apply(*inputs)
        except DTypeError:
            named = {**options, "out": targets, **({} if where is True else {"where": where})}
            return run_in_numpy(self._reference, self.__name__, inputs, named)
        casting = options.get("casting", "same_kind")
        if len(targets) == 1:
            return self._stored(made, targets[0], where, casting, options.get("order"))
        return tuple(
            [self._stored(x, to, where, casting) for x, to in zip(made, targets, strict=True)]
        )

    def _stored(self, values: Any, out: Any, where: Any, casting: Any, order: Any = None) -> Any:
        if out is None:
            return values.astype(values.dtype, order, copy=False) if order else values
        if not isinstance(out, (ndarray, np.ndarray)):
            raise TypeError(f"out must be an array, got {type(out).__name__}")
        if values.dtype is not out.dtype and not np.can_cast(values.dtype, out.dtype, casting):
            raise DTypeError(
                f"Cannot cast ufunc {self.__name__!r} output from {values.dtype} to {out.dtype} "
                f"with casting rule {casting!r}"
            )
        if values.shape != out.shape:
            _layout.check_fits(values.shape, out.shape)
        if where is not True:
            values = OURS[np.where](where, values.astype(out.dtype, copy=False), out)
        if isinstance(out, ndarray) and isinstance(values, ndarray):
            out._take_result(
                values.astype(out.dtype, copy=False) if values.dtype.kind == "c" else values
            )
        else:
            out[...] = values
        return out

    def update(self, target: ndarray, operand: Any) -> ndarray:
        """As the operator `target += operand` for this function."""
        # Threads that update one array lose none of each other's changes.
        with target._array._session._assigning:
            made = self.apply(target, operand)
            if type(made) is ndarray and made._dtype is target._dtype:
                target._take_result(made)
            else:
                self._stored(made, target, True, "same_kind")
        return target

    def outer(self, a: Any, b: Any, /, **options: Any) -> Any:
        """The function of each element of a with each of b."""
        if self._reference.nin != 2:
            raise InvalidArgumentError("outer product only supported for binary functions")
        first = a if isinstance(a, ndarray) else np.asarray(a)
        second = b if isinstance(b, ndarray) else np.asarray(b)
        return self(first[(..., *[None] * second.ndim)], second, **options)

    def _method(
        self, method: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> Any:
        name = method.__name__
        if isinstance(keywords.get("out"), tuple):
            [keywords["out"]] = keywords["out"]
        try:
            return method(self._reference, *arguments, **keywords)
        except DTypeError:
            pass
        theirs = getattr(self._reference, name)
        return run_in_numpy(theirs, f"{self.__name__}.{name}", arguments, keywords)

    def reduce(self, *arguments: Any, **keywords: Any) -> Any:
        """Combines the elements along axes."""
        return self._method(_folding.reduce, arguments, keywords)

    def accumulate(self, *arguments: Any, **keywords: Any) -> Any:
        """The running results along an axis."""
        return self._method(_folding.accumulate, arguments, keywords)

    def at(self, *arguments: Any) -> None:
        """Applies the function in place at the indices, as often as each occurs."""
        self._method(_folding.at, arguments, {})

    def reduceat(self, *arguments: Any, **keywords: Any) -> Any:
        """Combines the elements between each index and the next."""
        return self._method(_segments.reduceat, arguments, keywords)


def _operands(inputs: Sequence[Any]) -> tuple[list[Any], ndarray | Array | None]:
    """Each input as a number or as an array in the daemon, and the first that was ours."""
    anchor = None
    for x in inputs:
        if anchor is None and isinstance(x, (ndarray, Array)):
            anchor = x
    operands = []
    for x in inputs:
        if type(x) is scalar and x._number is not None:
            x = x._number
        elif isinstance(x, Array):
            x = x if x._value.is_weak and x.dtype.kind in _WEAK else ours(x)
        elif not (isinstance(x, (ndarray, np.generic)) or type(x) in _WEAK_TYPES):
            is_nested = isinstance(x, (list, tuple)) and holds_ours(x)
            host = x if is_nested else np.asanyarray(x)
            if not is_nested and host.ndim == 0:
                as_dtype(host.dtype)
                x = host[()]
            else:
                x = converted(host, None, None if anchor is None else anchor.device)
        operands.append(x)
    return operands, anchor


def _kind_of(operand: Any) -> Any:
    if isinstance(operand, ndarray):
        return operand.dtype
    if isinstance(operand, Array):
        return _WEAK[operand.dtype.kind]
    return type(operand) if type(operand) in _WEAK_TYPES else as_dtype(operand.dtype)


def _as_scalars(outcome: Any, anchor: ndarray | Array | None) -> Any:
    if isinstance(outcome, tuple):
        return tuple([_as_scalars(each, anchor) for each in outcome])
    is_ours = anchor is not None and isinstance(outcome, np.generic)
    return known(outcome, anchor.device) if is_ours else outcome  # type: ignore[union-attr]


def _argument(operand: Any, dtype: DType, loop: _Loop, op: str) -> Argument:
    if isinstance(operand, ndarray):
        return (operand.astype(dtype, copy=False) if loop.converts else operand)._read()
    if isinstance(operand, Array):
        return operand._apply("convert", dtype=dtype)
    if type(operand) is int and op in _COMPARISONS:
        return scalar_beside(dtype, operand, op)
    return np.asarray(operand, dtype)


def _shared_order(inputs: Sequence[Any], shape: _layout.Shape) -> _layout.Order:
    """A result lies as its full-sized operands do, if they agree. A trace keeps no order."""
    if current_trace() is not None:
        return None
    orders = {x._memory_order() for x in inputs if isinstance(x, ndarray) and x.shape == shape}
    return orders.pop() if len(orders) == 1 else None
