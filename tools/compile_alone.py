"""Run by ./dev lint --alone: checks that each file of a unity build also compiles by itself."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"


def commands() -> Iterator[list[str]]:
    for unit in json.loads((BUILD / "compile_commands.json").read_text()):
        if "/Unity/" not in unit["file"]:
            continue
        words = shlex.split(unit["command"])
        for source in re.findall(r'#include "(.+)"', Path(unit["file"]).read_text()):
            yield ["ccache", *words[: words.index("-o")], "-fsyntax-only", "-c", source]


def main() -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        statuses = list(pool.map(lambda command: subprocess.call(command, cwd=BUILD), commands()))
    if failures := sum(status != 0 for status in statuses):
        sys.exit(f"lint: {failures} of {len(statuses)} files do not compile by themselves")


if __name__ == "__main__":
    main()
