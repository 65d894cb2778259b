#!/usr/bin/env bash
# Run by ./dev lint. With --fix, reformats instead of complaining about format. With --alone, runs
# only the slowest check, which the others leave out.
set -euo pipefail
cd "$(dirname "$0")/.."

files() { git ls-files --cached --others --exclude-standard -- "$@"; }

if [[ ${1:-} == --alone ]]; then exec python tools/compile_alone.py; fi

if [[ ${1:-} == --fix ]]; then
  files '*.c' '*.cc' '*.h' '*.cu' '*.cuh' | xargs clang-format -i
  ruff check --quiet --fix-only
  ruff format --quiet
fi

files '*.c' '*.cc' '*.h' '*.cu' '*.cuh' | xargs clang-format --dry-run --Werror
ruff format --check --quiet
ruff check --quiet
mypy
files '*.sh' '*.bash' dev .ci/run | xargs shellcheck --external-sources

# Clang can check the use of a mutex only if it is one of ours.
if git grep --untracked -nE 'std::(recursive_|shared_|timed_)*mutex\b' -- '*.cc' '*.h' '*.cu' ':!engine/core/mutex.h'; then
  echo "lint: use the annotated mutexes of engine/core/mutex.h" >&2
  exit 1
fi

# Every unit but generated code. The CUDA kernels are reached through the tests' build of them for
# the host, and Highway's loops need checking for one target only. Clang does not know the options
# that tune GCC's vectorizer.
run-clang-tidy -quiet -hide-progress -p build -j "$(nproc)" -config-file .clang-tidy \
  -extra-arg="-isystem$CONDA_PREFIX/include" -extra-arg=-Wno-unknown-warning-option \
  -removed-arg=-fvect-cost-model=dynamic -removed-arg=--param=vect-epilogues-nomask=0 \
  -removed-arg=--param=vect-partial-vector-usage=1 \
  -extra-arg=-Wthread-safety -extra-arg=-DHWY_COMPILE_ONLY_STATIC '^(?!.*\.(pb\.cc|cu)$)'
