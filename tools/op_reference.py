"""Prints docs/reference.md, from the registry: ./dev exec python tools/op_reference.py"""

import json
import subprocess
from typing import Any

HEAD = """\
# Reference of operations

`tools/op_reference.py` writes this page from the registry. [Operations](operations.md) has the
numerical rules. An operand marked `?` may be left out, and one marked `...` repeats. Attributes in
bold are required, and some attributes leave results out.

| Op | Results | Gives | Attributes | With a GPU |
|---|---|---|---|---|"""


def _attribute(spec: dict[str, Any]) -> str:
    default = spec.get("default")
    if spec["type"] == "complex" and default is not None:
        default = default[0] if default[1] == 0 else default
    name = f"`{spec['name']}`" if default is None else f"`{spec['name']}={json.dumps(default)}`"
    return f"{f'**{name}**' if spec['required'] else name}: {_text(spec['summary'])}"


def _text(summary: str) -> str:
    return summary.translate({ord(mark): f"\\{mark}" for mark in "*|<["})


def main() -> None:
    print(HEAD)
    for op in json.loads(subprocess.check_output(["tensoryard", "--local", "--json", "ops"])):
        attributes = "<br>".join(map(_attribute, op["attributes"]))
        call = f"`{op['name']}({', '.join(op['operands'])})`"
        results = ", ".join(f"`{name}`" for name in op["results"])
        print(f"| {call} | {results} | {_text(op['summary'])} | {attributes} | {op['host_note']} |")


if __name__ == "__main__":
    main()
