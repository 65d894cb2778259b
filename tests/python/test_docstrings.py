"""Everything public has a docstring, every function's has an example, and the examples run.

An example may use `ty`, `np` and `session`, which is the current session.
"""

import doctest
import inspect
from types import ModuleType

import numpy as np
import pytest

import tensoryard as ty

MODULES = [ty, ty.blas, ty.fft, ty.linalg, ty.random, ty.sparse]


def is_ours(value):
    return (getattr(value, "__module__", None) or "").split(".")[0] == "tensoryard"


def public_members(module):
    return {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}


def methods_of(cls):
    """Its public methods and properties, but for those that it has from Python's own classes."""
    names = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)}
    members = {name: getattr(cls, name) for name in sorted(names) if not name.startswith("_")}
    return {
        name: member
        for name, member in members.items()
        if (inspect.isroutine(member) and is_ours(member)) or isinstance(member, property)
    }


def documented(module):
    """Each public function, class, method and property, by name."""
    found = {}
    for name, member in public_members(module).items():
        if callable(member):
            found[name] = member
        if inspect.isclass(member):
            found |= {f"{name}.{key}": method for key, method in methods_of(member).items()}
    return found


def examples_of(name, member, variables):
    text = inspect.cleandoc(member.__doc__ or "")
    return doctest.DocTestParser().get_doctest(text, variables, name, None, None)


by_module = pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)


@by_module
def test_everything_public_has_a_docstring(module):
    def has_docstring(member):
        # Python makes one up from the fields of a named tuple or a dataclass.
        made_up = f"{member.__name__}(" if inspect.isclass(member) else ">>>"
        return member.__doc__ and not member.__doc__.startswith(made_up)

    assert [name for name, member in documented(module).items() if not has_docstring(member)] == []


@by_module
def test_every_function_has_an_example_that_uses_it(module):
    def has_example(name, function):
        examples = examples_of(name, function, {}).examples
        uses_it = any(f".{function.__name__}" in each.source for each in examples)
        return uses_it and any(each.want for each in examples)

    members = public_members(module).items()
    functions = {
        name: each for name, each in members if callable(each) and not inspect.isclass(each)
    }
    assert len(functions) >= 4
    assert [name for name, each in functions.items() if not has_example(name, each)] == []


@by_module
@pytest.mark.filterwarnings("error::tensoryard.LostWriteWarning")
@pytest.mark.on_cpu
def test_the_examples_print_what_they_say(session, module):
    runner, report = doctest.DocTestRunner(verbose=False), []
    for name, member in documented(module).items():
        variables = {"ty": ty, "np": np, "session": session}
        runner.run(examples_of(name, member, variables), out=report.append)
    assert runner.tries > 0
    assert runner.failures == 0, "".join(report)


@by_module
def test_dir_shows_no_internals(module):
    assert [name for name in dir(module) if name[0] == "_" and not name.endswith("__")] == []
    constants = (np.dtype, float, type(None))
    for name, member in public_members(module).items():
        if isinstance(member, ModuleType):
            assert member.__name__ == f"{module.__name__}.{name}"
        else:
            assert is_ours(member) or isinstance(member, constants), name
    assert not {"one", "view", "as_array", "Operand"} & set(dir(module))


@pytest.mark.parametrize("module", MODULES[1:], ids=lambda module: module.__name__)
def test_dir_hides_nothing_that_a_submodule_defines_for_its_users(module):
    defined = {
        name
        for name, member in vars(module).items()
        if getattr(member, "__module__", None) == module.__name__ and not name.startswith("_")
    }
    assert defined <= set(dir(module))
