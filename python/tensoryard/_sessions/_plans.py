"""What an op gives for operands of given types, with as few questions to the daemon as can be.

The daemon answers for dtypes, once for each op, operand dtypes and attributes that matter to them.
Shapes follow from the rule of the op's family. An op of no family is asked about for each shape.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from tensoryard._dtypes import DType, TensorType, make_type
from tensoryard._sessions import _attributes
from tensoryard._sessions._attributes import Attributes
from tensoryard._sessions._shapes import FAMILIES, Family, modest_count
from tensoryard._transport import _wire
from tensoryard._transport._pipeline import URGENT, Pipeline

Types = Sequence[TensorType | None]

_Kept = TypeVar("_Kept")

_MOST_KEPT = 4096
_MAX_OPERANDS = 16384
# A pass over memory is so quick that this many bytes of it weigh as one byte that is carried.
_BYTES_FOR_EACH_WEIGHT = 16
# These families may take far longer than a pass over memory, as may an op of no family.
_TAKE_LONG = frozenset({"", "isin", "ranking", "searchsorted", "solve", "square_matrices"})
_HOLD = _wire.encode("Infer", hold=True)


def weight_of(tensor_type: TensorType | None) -> int:
    return URGENT if tensor_type is None else tensor_type.nbytes


# The op's name and attributes, encoded; each result's type, unless that depends on the data, and
# weight; how much reason the op's work gives to send it soon; and whether it is deferrable.
# A named tuple would take a tenth of an op's time to make.
Plan = tuple[bytes, list[tuple[TensorType | None, int]], int, bool]


class _Description(NamedTuple):
    """What the daemon has said of an op that has a family."""

    family_name: str
    family: Family
    # The attributes whose values cannot change the results' dtypes.
    untyped: frozenset[str]
    defaults: dict[str, Any]


# An op of some family, with its attributes, on operands of given dtypes and any shapes: the op and
# attributes encoded, the attributes with their defaults, the results' dtypes, and deferrable.
# A result whose type depends on the data has None for its dtype.
_Form = tuple[_Description, bytes, dict[str, Any], list[DType | None], bool]


def keep(cache: dict[Any, Any], key: object, value: object) -> None:
    if len(cache) >= _MOST_KEPT:
        cache.clear()
    cache[key] = value


class Repeats(dict[object, _Kept]):
    """A cache that keeps a value only when its key comes a second time.

    A loop over new extents would otherwise fill it, and keep Python's collector busy.
    """

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def is_repeat(self, key: object) -> bool:
        """Whether the key has come before. From now on it has."""
        code = hash(key)
        if code in self._seen:
            return True
        if len(self._seen) >= _MOST_KEPT:
            self._seen.clear()
        self._seen.add(code)
        return False

    def offer(self, key: object, value: _Kept) -> None:
        if self.is_repeat(key):
            keep(self, key, value)


def _kind_of_factor(value: complex) -> object:
    """All that a product's dtype takes from its alpha or beta."""
    if value.imag != 0:
        return "complex"
    size = abs(value.real)
    if size == 2**53 or value.real in (0, 1):
        return value.real
    return "whole" if size < 2**53 and size == int(size) else "real"


class Planner:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._descriptions: dict[str, _Description] = {}
        # These two hold the daemon's answers. The forms can be made again without asking.
        self._dtypes: dict[object, tuple[list[DType | None], bool]] = {}
        self._answers: dict[object, Plan] = {}
        self._forms = Repeats[_Form]()

    def plan(self, op: str, settings: Attributes, types: Types) -> Plan:
        """Raises what the daemon would, if the op refuses such operands."""
        dtypes, shapes = [], []
        for each in types:
            if each is None:
                # The daemon then checks no operand, so one answer serves whatever the others are.
                return self._ask(op, settings, [None] * len(types))
            dtypes.append(each[0])
            shapes.append(each[1])
        key = (op, settings, *dtypes)
        form = self._forms.get(key) or self._make_form(key, op, settings, dtypes)
        if form is None:
            return self._ask(op, settings, types)
        description, callee, given, result_dtypes, deferrable = form
        shape = description.family.rule(shapes, given)
        if shape is None or (count := modest_count(shape)) is None:
            return self._ask(op, settings, types)
        results: list[tuple[TensorType | None, int]] = []
        for dtype in result_dtypes:
            if dtype is None:
                results.append((None, URGENT))
            else:
                results.append((make_type((dtype, shape)), count * dtype.itemsize))
        weight = 0 if deferrable else _weight(description.family_name, types, results)
        return callee, results, weight, deferrable

    def family_of(self, op: str) -> str:
        """Empty if it has none, or has not been planned yet."""
        return self._descriptions[op].family_name if op in self._descriptions else ""

    def _make_form(
        self, key: object, op: str, settings: Attributes, dtypes: list[DType]
    ) -> _Form | None:
        description = self._descriptions.get(op)
        known = description and self._dtypes.get(_signature(op, description, settings, dtypes))
        if description is None or known is None:
            return None
        given = description.defaults.copy()
        for name, _, value in settings:
            given[name] = value
        form = description, _attributes.encode_call(op, settings), given, *known
        self._forms.offer(key, form)
        return form

    def _ask(self, op: str, settings: Attributes, types: Types) -> Plan:
        key = (op, settings, *types)
        if plan := self._answers.get(key):
            return plan
        callee = _attributes.encode_call(op, settings)
        operands = _wire.encode(
            "Infer", operands=[each.to_wire() if each else {} for each in types]
        )
        question = callee + operands + _HOLD
        answer = self._pipeline.request(
            _wire.command_header("infer", len(question)) + question
        ).inference
        made = [
            TensorType.from_wire(r.type) if r.HasField("type") else None for r in answer.results
        ]
        results = [(each, weight_of(each)) for each in made]
        weight = 0 if answer.deferrable else _weight(answer.family, types, results)
        plan = callee, results, weight, answer.deferrable
        keep(self._answers, key, plan)
        if answer.family in FAMILIES and None not in types:
            description = self._descriptions[op] = _describe(answer)
            signature = _signature(
                op, description, settings, [each.dtype for each in types if each]
            )
            result_dtypes = [each.dtype if each else None for each in made]
            keep(self._dtypes, signature, (result_dtypes, answer.deferrable))
        return plan


def _describe(answer: Any) -> _Description:
    family = FAMILIES[answer.family]
    defaults = {name: _attributes.from_wire(each) for name, each in answer.default_values.items()}
    untyped = frozenset((*family.attributes, *answer.neutral_attributes))
    return _Description(answer.family, family, untyped, defaults)


def _signature(
    op: str, description: _Description, settings: Attributes, dtypes: list[DType]
) -> object:
    """Calls with one signature have results of the same dtypes."""
    parts: list[object] = [op]
    for name, kind, value in settings:
        if name in description.untyped:
            parts.append((name, kind))
        elif type(description.defaults.get(name)) is complex and kind in (int, float, complex):
            parts.append((name, _kind_of_factor(complex(value))))  # type: ignore[arg-type]
        else:
            parts.append((name, kind, value))
    if description.family_name in ("concat", "stack") and len(dtypes) <= _MAX_OPERANDS:
        # Any number of parts in a row that have one dtype promote as a single one does.
        dtypes = [each for i, each in enumerate(dtypes) if i == 0 or each != dtypes[i - 1]]
    return (*parts, *dtypes)


def _weight(family: str, types: Types, results: list[tuple[TensorType | None, int]]) -> int:
    touched = 0
    for each in types[1:] if family in ("gather", "take") else types:
        touched = max(touched, weight_of(each))
    for _, weight in results:
        touched = max(touched, weight)
    first = results[0][0]
    if family in _TAKE_LONG or first is None:
        return touched
    if family == "matmul" and types[0] is not None:
        # A multiply-add takes about as long as a byte of a pass.
        touched = max(touched, math.prod(first.shape) * types[0].shape[-1])
    return touched // _BYTES_FOR_EACH_WEIGHT
