#!/usr/bin/env bash
# Checks tensoryard on this machine's first GPU. Needs only an NVIDIA driver and CUDA 13's libraries.
#
# Usage: run [REPORT]. It goes on past failures, and exits with 0 only if there were none.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
report=${1:-tensoryard-gpu-report.txt}
export PATH=$here/bin:$PATH TENSORYARD_REQUIRE_GPU=1
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${CUDA_HOME:-/usr/local/cuda}/lib64

failed=()
# Usage: check TITLE SECONDS COMMAND...
check() {
  printf '\n== %s\n' "$1"
  timeout "$2" "${@:3}" || failed+=("$1")
}

check_all() {
  check "the daemon finds the GPU" 30 tensoryard --local --device cuda:0 info
  if ((${#failed[@]} == 0)); then
    check "parity suite" 210 engine_test --gtest_filter='*/cuda' --gtest_brief=1
    check "client and daemon" 90 client_test --gtest_filter='*/shared' --gtest_brief=1
    check "the main job" 30 tensoryard --local --device cuda:0 svd --values-only "$here/digits.csv"
    check "kernel speeds" 90 kernel_bench cuda
  fi
  printf '\n== result\n'
  ((${#failed[@]} == 0)) && echo "all checks passed" && return
  printf 'FAILED: %s\n' "${failed[@]}"
  return 1
}

check_all 2>&1 | tee "$report"
