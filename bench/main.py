"""Measures tensoryard beside its peers, and prints a table of ratios for each suite."""

import argparse
import dataclasses
import json
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import cluster
import compressing
import compute
import few_rows
import fortran
import live_names
import numpy_code
import parsing
import quantized
import report
import scaling
import sharing
import sparse_matrices
import timing
import transport
from programs import single_ops, whole
from sweep import race
from timing import Row, native

ROOT = Path(__file__).resolve().parent.parent


SUITES: dict[str, Callable[[], Iterable[Row]]] = {
    "compute": compute.against_array_libraries,
    "arrays": compute.array_api,
    "sweep": race.worst_first,
    "programs": whole.eager_and_compiled,
    "loops": single_ops.per_op,
    "numpy": numpy_code.with_the_import_changed,
    "codecs": compressing.against_blosc,
    "scaling": scaling.at_ten_times,
    "names": live_names.costs,
    "rows": few_rows.against_one_row_and_libraries,
    "sharing": sharing.many_clients,
    "sparse": sparse_matrices.against_scipy,
    "quantized": quantized.products,
    "generate": quantized.generation,
    "text": parsing.against_loadtxt,
    "fortran": fortran.against_the_cpp_client,
    "dask": cluster.against_plain_dask,
    "flight": transport.against_flight,
    "others": transport.against_others,
    "wire": lambda: native("wire_bench"),
    "distance": transport.over_long_link,
    "kernels": lambda: native("kernel_bench"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=SUITES, help="a suite; may be repeated")
    parser.add_argument(
        "--rows",
        action="append",
        default=[],
        metavar="TEXT",
        help="in the suites before text, only the rows that contain this; may be repeated",
    )
    parser.add_argument(
        "--json", type=Path, default=ROOT / "build/bench.json", help="where the rows also go"
    )
    parser.add_argument(
        "--chart", type=Path, help="draw the rows that have targets in this .svg or .png"
    )
    arguments = parser.parse_args()
    timing.row_filters[:] = arguments.rows

    info = json.loads(subprocess.check_output(["tensoryard", "--local", "--json", "info"]))
    machine = info["devices"][-1]["description"]
    print(machine)
    rows: list[Row] = []
    for suite in arguments.only or SUITES:
        print(f"measuring {suite}", file=sys.stderr)
        measured = list(SUITES[suite]())
        print("", report.table(measured), sep="\n", flush=True)
        rows.extend(measured)
    listed = [{**dataclasses.asdict(row), "ratio": row.ratio} for row in rows]
    arguments.json.write_text(json.dumps({"machine": machine, "rows": listed}, indent=1) + "\n")
    if arguments.chart:
        report.draw([row for row in rows if row.target], arguments.chart)


if __name__ == "__main__":
    main()
