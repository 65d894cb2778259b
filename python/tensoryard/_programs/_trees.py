"""Tuples, lists and dicts that are nested to any depth, as a flat list of their leaves."""

from collections.abc import Callable, Iterator
from typing import Any

from tensoryard._errors import TraceError

# None for a leaf. Otherwise the container's type, a dict's keys or a wrapper's settings, and the
# structure of each item.
Structure = tuple[type, tuple[Any, ...], tuple["Structure", ...]] | None


class Wrapper:
    """A container of an array or a tuple of them, with hashable settings for what they mean."""

    __slots__ = ()

    def _unwrap(self) -> tuple[Any, tuple[Any, ...]]:
        """The contents and the settings, from which `_rewrap` makes it again."""
        raise NotImplementedError

    @classmethod
    def _rewrap(cls, *array_and_settings: Any) -> Any:
        return cls(*array_and_settings)

    def _as_one_array(self) -> "Wrapper":
        """The same, wrapping one array. That is how a stored program takes it."""
        return self

    def _untransposed(self) -> "Wrapper":
        """The same, with its arrays in their usual order. That is how a stored program gives it."""
        return self


class StandIn(Wrapper):
    """A wrapper that may be given wherever an Array is wanted, as tensoryard.numpy's arrays are."""

    __slots__ = ()

    def _snapshot(self) -> Any:
        """An Array of its present value. No bytes move."""
        raise NotImplementedError


Form = Callable[[Wrapper], Wrapper] | None


def plain(operand: Any) -> Any:
    """The operand, or the Array that it stands in for."""
    return operand._snapshot() if isinstance(operand, StandIn) else operand


def flatten(tree: Any, leaves: list[Any], form: Form = None) -> Structure:
    """Appends the leaves. With a `form`, each wrapper is first put in that form."""
    kind = type(tree)
    if kind is dict:
        return kind, tuple(tree), tuple([flatten(item, leaves, form) for item in tree.values()])
    if kind is list or kind is tuple or (isinstance(tree, tuple) and hasattr(kind, "_fields")):
        return kind, (), tuple([flatten(item, leaves, form) for item in tree])
    if isinstance(tree, Wrapper):
        wrapper = form(tree) if form else tree
        contents, settings = wrapper._unwrap()
        return type(wrapper), settings, (flatten(contents, leaves),)
    leaves.append(tree)
    return None


def unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [unflatten(child, leaves) for child in children]
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    if hasattr(kind, "_rewrap"):
        return kind._rewrap(*items, *keys)
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def settled(tree: Any) -> Any:
    """The same tree, in which each wrapper holds an array that needs no op to read.

    A view takes its part when it is read, which a trace can record only while its block is open.
    """
    leaves: list[Any] = []
    return unflatten(flatten(tree, leaves), iter(leaves))


def leaves_like(structure: Structure, tree: Any, problem: str) -> list[Any]:
    """The leaves of a tree that must have the structure, but may have a list for a tuple."""
    if structure is None or issubclass(structure[0], StandIn):
        if isinstance(tree, StandIn):
            return [tree._unwrap()[0]]
        if not isinstance(tree, (tuple, list, dict, Wrapper)):
            return [tree]
        raise TraceError(f"{problem}: one array was wanted, got a {type(tree).__name__}")
    kind, keys, children = structure
    if issubclass(kind, Wrapper):
        if isinstance(tree, kind) and tree._unwrap()[1] == keys:
            return leaves_like(children[0], tree._unwrap()[0], problem)
        raise TraceError(f"{problem}: a {kind.__name__} with {keys} was wanted, got {tree!r}")
    if kind is dict and isinstance(tree, dict) and tree.keys() == set(keys):
        items = [tree[key] for key in keys]
    elif kind is not dict and isinstance(tree, (tuple, list)) and len(tree) == len(children):
        items = list(tree)
    else:
        wanted = f"the keys {keys}" if kind is dict else f"{len(children)} values"
        raise TraceError(f"{problem}: a {kind.__name__} with {wanted} was wanted, got {tree!r}")
    pairs = zip(children, items, strict=True)
    return [leaf for child, item in pairs for leaf in leaves_like(child, item, problem)]


def settings_of_leaves(structure: Structure, settings: tuple[Any, ...] = ()) -> list[Any]:
    """For each leaf, the settings of the wrapper that it lies in, which are empty without one."""
    if structure is None:
        return [settings]
    kind, keys, children = structure
    own = keys if issubclass(kind, Wrapper) else settings
    return [each for child in children for each in settings_of_leaves(child, own)]


def paths(structure: Structure, prefix: str = "") -> list[str]:
    """A name for each leaf, such as "weights/0". A lone leaf's is the prefix."""
    if structure is None:
        return [prefix]
    kind, keys, children = structure
    if issubclass(kind, Wrapper):
        return paths(children[0], prefix)
    labels = keys or getattr(kind, "_fields", ()) or tuple(range(len(children)))
    return [
        path
        for label, child in zip(labels, children, strict=True)
        for path in paths(child, f"{prefix}/{label}" if prefix else str(label))
    ]
