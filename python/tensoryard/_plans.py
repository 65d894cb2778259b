"""What an op gives for operands of given types, with as few questions to the daemon as can be.

The daemon answers for dtypes, once for each op, operand dtypes and attributes that matter to them.
Shapes follow from the rule of the op's family. An op of no family is asked about for each shape.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensoryard import _attributes, _wire
from tensoryard._attributes import Attributes
from tensoryard._dtypes import DType, TensorType
from tensoryard._pipeline import URGENT, Pipeline
from tensoryard._shapes import FAMILIES, Family, is_modest

Types = Sequence[TensorType | None]

_MOST_KEPT = 4096
_MAX_OPERANDS = 16384
# A pass over memory is so quick that this many bytes of it weigh as one byte that is carried.
_BYTES_FOR_EACH_WEIGHT = 16
_HOLD = _wire.encode("Infer", hold=True)


def weight_of(tensor_type: TensorType | None) -> int:
    return URGENT if tensor_type is None else tensor_type.nbytes


class Plan(NamedTuple):
    # The op's name and attributes, encoded.
    callee: bytes
    # Each result's type and weight. A type is None where it depends on the data.
    results: list[tuple[TensorType | None, int]]
    # How much reason the op's work gives to send it soon.
    weight: int
    deferrable: bool


class _Description(NamedTuple):
    """What the daemon has said of an op that has a family."""

    family_name: str
    family: Family
    # The attributes whose values cannot change the results' dtypes.
    untyped: frozenset[str]
    defaults: dict[str, Any]


class _Form(NamedTuple):
    """An op of some family, with its attributes, on operands of given dtypes and any shapes."""

    callee: bytes
    description: _Description
    settings: dict[str, Any]
    dtypes: list[DType]
    deferrable: bool


def keep(cache: dict[Any, Any], key: object, value: object) -> None:
    if len(cache) >= _MOST_KEPT:
        cache.clear()
    cache[key] = value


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
        self._dtypes: dict[object, tuple[list[DType], bool]] = {}
        self._answers: dict[object, Plan] = {}
        self._forms: dict[object, _Form] = {}

    def plan(self, op: str, settings: Attributes, types: Types) -> Plan:
        """Raises what the daemon would, if the op refuses such operands."""
        dtypes, shapes = [], []
        for each in types:
            if each is None:
                return self._ask(op, settings, types)
            dtypes.append(each[0])
            shapes.append(each[1])
        form = self._forms.get((op, settings, *dtypes)) or self._make_form(op, settings, dtypes)
        shape = form and form.description.family.rule(shapes, form.settings)
        if form is None or shape is None or not is_modest(shape):
            return self._ask(op, settings, types)
        count = math.prod(shape)
        results: list[tuple[TensorType | None, int]] = [
            (TensorType(dtype, shape), count * dtype.itemsize) for dtype in form.dtypes
        ]
        family = form.description.family_name
        weight = 0 if form.deferrable else _weight(family, types, results)
        return Plan(form.callee, results, weight, form.deferrable)

    def _make_form(self, op: str, settings: Attributes, dtypes: list[DType]) -> _Form | None:
        description = self._descriptions.get(op)
        known = description and self._dtypes.get(_signature(op, description, settings, dtypes))
        if description is None or known is None:
            return None
        given = description.defaults.copy()
        for name, _, value in settings:
            given[name] = value
        form = _Form(_attributes.encode_call(op, settings), description, given, *known)
        keep(self._forms, (op, settings, *dtypes), form)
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
        plan = Plan(callee, results, weight, answer.deferrable)
        keep(self._answers, key, plan)
        if answer.family in FAMILIES and None not in made and None not in types:
            description = self._descriptions[op] = _describe(answer)
            signature = _signature(
                op, description, settings, [each.dtype for each in types if each]
            )
            keep(
                self._dtypes, signature, ([each.dtype for each in made if each], answer.deferrable)
            )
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
    read = types[1:] if family in ("gather", "take") else types
    touched = max([weight_of(each) for each in read] + [weight for _, weight in results])
    first = results[0][0]
    is_one_pass = family and first and not (family == "matmul" and len(first.shape) > 1)
    return touched // _BYTES_FOR_EACH_WEIGHT if is_one_pass else touched
