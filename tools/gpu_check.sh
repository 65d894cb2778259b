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
# Usage: check TITLE SECONDS COMMAND... The limits below add up to under eight minutes.
check() {
  printf '\n== %s\n' "$1"
  timeout --kill-after 2 "$2" "${@:3}" || failed+=("$1")
}

check_with_sanitizer() {
  local sanitizer small='*EveryOpGives*/cuda:*SvdOfEveryDType/cuda:*ThresholdCodecs*/cuda:*Gpu.*/cuda'
  if sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin type -P compute-sanitizer); then
    check "compute-sanitizer" 80 "$sanitizer" --error-exitcode 1 --report-api-errors no \
      --track-stream-ordered-races all engine_test --gtest_filter="$small" --gtest_brief=1
  else
    printf '\n== compute-sanitizer\nSKIPPED: it is not installed\n'
  fi
}

check_speed() {
  local rows
  rows=$(mktemp)
  check "our speed" 50 sh -c "gpu_bench >'$rows'"
  if type -P python3 >/dev/null; then
    check "beside the peers" 90 python3 "$here/gpu_peers.py" <"$rows"
  else
    cat "$rows"
  fi
  rm "$rows"
}

check_all() {
  check "the daemon finds the GPU" 20 tensoryard --local --device cuda:0 info
  if ((${#failed[@]} == 0)); then
    check "parity suite" 150 engine_test --gtest_filter='*/cuda' --gtest_brief=1
    check "client and daemon" 50 client_test --gtest_filter='*/shared' --gtest_brief=1
    check "the main job" 20 tensoryard --local --device cuda:0 svd --values-only "$here/digits.csv"
    check_with_sanitizer
    check_speed
  fi
  printf '\n== result\n'
  ((${#failed[@]} == 0)) && echo "all checks passed" && return
  printf 'FAILED: %s\n' "${failed[@]}"
  return 1
}

check_all 2>&1 | tee "$report"
