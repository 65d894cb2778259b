"""Measures tensoryard beside its peers, and prints one table of ratios."""

import argparse
import dataclasses
import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import report
import transport
from timing import Row

ROOT = Path(__file__).resolve().parent.parent


def native(program: str) -> Iterator[Row]:
    for line in subprocess.check_output([program], text=True).splitlines():
        fields = json.loads(line)
        del fields["ratio"]
        yield Row(**fields)


SUITES: dict[str, Callable[[], Iterable[Row]]] = {
    "flight": transport.against_flight,
    "others": transport.against_others,
    "wire": lambda: native("wire_bench"),
    "kernels": lambda: native("kernel_bench"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=SUITES, help="a suite; may be repeated")
    parser.add_argument(
        "--json", type=Path, default=ROOT / "build/bench.json", help="where the rows also go"
    )
    parser.add_argument("--chart", type=Path, help="draw the rows in this .svg or .png")
    arguments = parser.parse_args()

    info = json.loads(subprocess.check_output(["tensoryard", "--local", "--json", "info"]))
    machine = info["devices"][-1]["description"]
    rows: list[Row] = []
    for suite in arguments.only or SUITES:
        print(f"measuring {suite}", file=sys.stderr)
        rows.extend(SUITES[suite]())
    print(machine, "", report.TABLE_HEAD, *map(report.table_row, rows), sep="\n")
    listed = [{**dataclasses.asdict(row), "ratio": row.ratio} for row in rows]
    arguments.json.write_text(json.dumps({"machine": machine, "rows": listed}, indent=1) + "\n")
    if arguments.chart:
        report.draw(rows, arguments.chart)


if __name__ == "__main__":
    main()
