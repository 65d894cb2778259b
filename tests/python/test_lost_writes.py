"""A write to a view warns if its source, which NumPy would change, is still in use."""

import itertools
import warnings

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same

_file_numbers = itertools.count()


def warned_lines(code):
    """Runs code on a matrix `a`, as a new file, and gives the line of each warning."""
    name = f"<program {next(_file_numbers)}>"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        exec(compile(code, name, "exec"), {"ty": ty, "a": ty.zeros((3, 3)), "warnings": warnings})
    assert all((each.category, each.filename) == (ty.LostWriteWarning, name) for each in caught)
    return [each.lineno for each in caught]


@pytest.mark.parametrize(
    "code",
    [
        "a[0][1] = 5",
        "a[0][1] += 5",
        "a[0][1:] *= 2",
        "a[1:][1:][0][0] = 5",
        "a[None][0, 0] = 5",
        "a[ty.asarray(0)][1] = 5",
        "a[0][a[0] == 0] = 5",
        "row = a[0]; row += 1",
        "row = a[0]; row[...] = 1",
        "for row in a: row[0] = 1",
        "for row in a: row /= 2",
        "a.T[0] = 1",
        "a.mT[0] = 1",
        "a.reshape(-1)[0] = 1",
        "a.ravel()[0] = 1",
        "a[None].squeeze().swapaxes(0, 1)[0] = 1",
        "ty.reshape(a, (9,))[0] = 1",
        "ty.flip(a)[0] = 1",
        "ty.moveaxis(a, 0, 1)[0] = 1",
        "ty.unstack(a)[0][0] = 1",
        "z = a * 1j; z.real[0] = 1",
        "a[0].fill(1)",
        "a[0].sort()",
        "a.sum(0, out=a[0])",
        "middle = (a + 1)[1:]; middle[0][0] = 1",
        "middle = a[1:]; row = middle[0]; del a; row[0] = 1",
        "ty.compile(lambda x: x[0].__setitem__(1, 5))(a)",
        "ty.compile(lambda x: x.__setitem__(1, 5))(a[0])",
    ],
)
def test_a_write_that_numpy_would_pass_on_warns(session, code):
    assert warned_lines(code) == [1]


def test_a_write_through_an_integer_on_the_gpu_warns(anywhere):
    assert warned_lines("a[ty.asarray(0)][1] = 5") == [1]


@pytest.mark.parametrize(
    "code",
    [
        "a[0, 1] = 5",
        "a[0] += 1",
        "a[1:3] *= 2",
        "a[1:3, ::2] **= 2",
        "a[...] -= a.T",
        "a[0, 1] += 1",
        "a[[0, 1]] += 1",
        "def f(a, i):\n  for _ in range(300): a[i] += 1; a[i:] -= 1\nf(a, 1)",
        "row = a[0]; a[0] = 1",
        "x = a[0, 0]; x += 1",
        "for x in a[0]: x += 1",
        "row = a[0].copy(); row[0] = 1",
        "row = a[[0]]; row[0] = 1",
        "row = a[a == 0]; row[0] = 1",
        "row = a[0] + 0; row[0] = 1",
        "flat = a.flatten(); flat[0] = 1",
        "flat = a.reshape(9, copy=True); flat[0] = 1",
        "flat = ty.reshape(a, (9,), copy=True); flat[0] = 1",
        "row = a.take(0, axis=0); row[0] = 1",
        "row = ty.asarray(a[0], copy=True); row[0] = 1",
        "b = ty.arange(6).reshape(2, 3); b[0] = 1",
        "a = a[1:]; a[0] = 1",
        "row = a[0]; del a; row += 1",
        "b = ty.zeros_like(a); b[0] = 1",
        "def f(x): x[0] += 1\nty.compile(f)(a)",
        "def f(i, x): x[i] += 1; return x\nty.fori_loop(0, 2, f, a[0])",
    ],
)
def test_a_write_that_loses_nothing_does_not_warn(session, code):
    assert warned_lines(code) == []


def test_each_line_warns_once_even_if_the_filters_change(session):
    code = (
        "for i in range(3):\n"
        "    a[i][0] = 1\n"
        "    a[i][1] = 1\n"
        "    with warnings.catch_warnings(): warnings.simplefilter('ignore')\n"
    )
    assert warned_lines(code) == [2, 3]


def test_the_warning_names_the_remedies_and_the_write_is_as_ever(session):
    a = ty.zeros((2, 2))
    row = a[0]
    with pytest.warns(ty.LostWriteWarning, match=r"a\[0, 1\] = v.*tensoryard\.numpy.*\.copy\(\)"):
        row[1] = 5
    assert (row.tolist(), a.tolist()) == ([0, 5], [[0, 0], [0, 0]])


@pytest.mark.filterwarnings("error::tensoryard.LostWriteWarning")
def test_as_an_error_it_comes_every_time_and_changes_nothing(session):
    a = ty.zeros((2, 2))
    row = a[0]
    for _ in range(2):
        with pytest.raises(ty.LostWriteWarning):
            row += 1
    assert_same(row, np.zeros(2))


def test_a_view_keeps_no_earlier_array_alive(session):
    a = ty.arange(2000)
    for _ in range(1999):
        a = a[1:]
    session.sync()
    assert session.stats()["handles"] == 1
    assert a._sources[1] is None or a._sources[1][1] is None
