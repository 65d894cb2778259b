"""Prints docs/numpy-coverage.md: ./dev exec python tools/numpy_coverage.py"""

from types import ModuleType

import numpy as np

import tensoryard.numpy as tnp
from tensoryard.numpy._dispatch import TRANSFERS
from tensoryard.numpy._generator import NATIVE
from tensoryard.numpy._registry import OURS

HEAD = """\
# What `tensoryard.numpy` covers

`tools/numpy_coverage.py` writes this page, for NumPy {version}. [NumPy code](numpy.md) has the
rules. Dtypes, constants, classes and the other modules are NumPy's own.

A function that runs in NumPy warns if it moves any of an array's bytes. Many, such as
`set_printoptions`, move none. Those marked * read or write this machine's files or memory, and do
not warn.
"""


def _functions(module: ModuleType) -> list[str]:
    found = ((name, vars(module).get(name)) for name in sorted(module.__all__))
    return [name for name, each in found if callable(each) and not isinstance(each, type)]


def _is_ours(theirs: object) -> bool:
    ours = OURS.get(theirs)
    return ours is not None and (not isinstance(ours, tnp.ufunc) or ours._compute is not None)


def _section(title: str, ours: list[str], theirs: list[str]) -> str:
    lines = [f"\n## `{title}`\n", "| Runs in | Count | Functions |", "|---|--:|---|"]
    for place, names in (("The daemon", ours), ("NumPy", theirs)):
        listed = ", ".join(f"`{name}`{'*' * (name in TRANSFERS)}" for name in names)
        lines += [f"| {place} | {len(names)} | {listed} |"] * bool(names)
    return "\n".join(lines)


def main() -> None:
    print(HEAD.format(version=np.__version__.rpartition(".")[0]), end="")
    for module in (np, np.linalg, np.fft, np.lib.stride_tricks):
        names = _functions(module) if hasattr(module, "__all__") else dir(module)
        names = [name for name in names if not name.startswith("_") and name != "test"]
        ours = [name for name in names if _is_ours(getattr(module, name))]
        print(_section(module.__name__, ours, [name for name in names if name not in ours]))
    draws = [
        name for name in dir(np.random.Generator) if name[0] != "_" and name != "bit_generator"
    ]
    ours = [name for name in draws if name in NATIVE]
    print(_section("numpy.random.Generator", ours, [name for name in draws if name not in ours]))


if __name__ == "__main__":
    main()
