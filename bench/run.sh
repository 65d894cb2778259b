#!/usr/bin/env bash
# Run by ./dev bench: the benchmarks, in an environment that has the peers.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"
peers=$(environment_for "$root/bench/environment.yml")

# These would pin OpenBLAS to an old kernel, on both sides.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
PYTHONPATH=$root/python:$root/bench:$root/examples exec "$peers/bin/python" "$root/bench/main.py" "$@"
