#!/usr/bin/env bash
# Checks tensoryard on this machine's first GPU. Needs only an NVIDIA driver and CUDA 13's libraries.
# It goes on past failures, and exits with 0 only if there were none.
set -uo pipefail
all_parts=(info parity paths client job program sanitizer speed programs sweep cupy)
usage="Usage: run [--only PART [--match PATTERN] [--seconds N]] [REPORT]
  PART     one of: ${all_parts[*]}
  PATTERN  for parity, paths and sanitizer, a GoogleTest filter such as '*Sort*';
           for sweep and cupy, a regular expression for the rows;
           for programs, a part of their names
  N        the part's time limit"

parts=("${all_parts[@]}") match='' seconds='' report=tensoryard-gpu-report.txt
while (($# > 0)); do
  case $1:$# in
    --only:1 | --match:1 | --seconds:1) echo "$usage" >&2 && exit 2 ;;
    --only:*) parts=("$2") && shift ;;
    --match:*) match=$2 && shift ;;
    --seconds:*) seconds=$2 && shift ;;
    -*) echo "$usage" >&2 && exit 2 ;;
    *) report=$1 ;;
  esac
  shift
done
[[ " ${all_parts[*]} " == *" ${parts[0]} "* ]] || { echo "$usage" >&2 && exit 2; }

here=$(cd "$(dirname "$0")" && pwd)
cuda=${CUDA_HOME:-/usr/local/cuda}
export PATH=$here/bin:$PATH:$cuda/bin PYTHONPATH=$here/python TENSORYARD_REQUIRE_GPU=1

# CUDA's libraries may be installed as pip packages. Only our own programs get this path, since
# PyTorch fails if it finds other libraries than its own.
from_pip=$(python3 -c 'import sys; print(*(p + "/nvidia/cu13/lib" for p in sys.path if p), sep=":")' 2>/dev/null)
ours=(env "LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$cuda/lib64${from_pip:+:$from_pip}")

# Usage: within SECONDS COMMAND... The limits below add up to under nine minutes.
within() { timeout --kill-after 1 "${seconds:-$1}" "${@:2}"; }

# Usage: beside_a_daemon SECONDS SCRIPT [ARGS]
beside_a_daemon() {
  local address
  if ! python3 -c 'import tensoryard' 2>/dev/null; then
    echo "SKIPPED: python3 lacks numpy, grpcio, protobuf or ml_dtypes"
    return
  fi
  # The daemon stops when its standard input closes.
  coproc daemon { "${ours[@]}" tensoryard-server --private --device=cuda:0 --listen=127.0.0.1:0; }
  local input=${daemon[1]} process=$! status=0
  read -r -t 20 address <&"${daemon[0]}" &&
    TENSORYARD_SERVER=${address##* } within "$1" python3 "$here/python/$2" "${@:3}" || status=1
  exec {input}>&-
  wait "$process" && return "$status"
}

# Usage: sweep_beside PEER SECONDS. It stops starting rows in time to sum them up.
sweep_beside() {
  beside_a_daemon "$2" gpu_sweep.py "$1" --match "$match" --seconds "$((${seconds:-$2} - 12))"
}

run_part() {
  local engine_test=(engine_test --gtest_brief=1)
  case $1 in
    info) within 15 "${ours[@]}" tensoryard --local --device cuda:0 info ;;
    parity) within 110 "${ours[@]}" "${engine_test[@]}" --gtest_filter="${match:-*}/cuda" ;;
    paths)
      within 20 "${ours[@]}" TENSORYARD_LOW_THRESHOLDS=1 "${engine_test[@]}" \
        --gtest_filter="${match:-*GpuPaths.*/cuda:*Compiled.A*}/cuda-*Deep*"
      ;;
    client) within 20 "${ours[@]}" client_test --gtest_filter='*/shared' --gtest_brief=1 ;;
    job) within 10 "${ours[@]}" tensoryard --local --device cuda:0 svd --values-only "$here/digits.csv" ;;
    program) beside_a_daemon 20 array_program.py ;;
    sanitizer)
      type -P compute-sanitizer >/dev/null || { echo "SKIPPED: it is not installed" && return; }
      local sample='*LastWrite*/cuda:*SparseSums*/cuda:*BadIndices*/cuda:*Transposes*/cuda:*Masks*/cuda'
      sample+=':*Stacks*/cuda:*FastSvd*/cuda:*ThresholdCodecs*'
      within 45 "${ours[@]}" compute-sanitizer --error-exitcode 1 --report-api-errors no \
        --track-stream-ordered-races all "${engine_test[@]}" --gtest_filter="${match:-$sample}/cuda"
      ;;
    speed)
      local rows
      rows=$(within 30 "${ours[@]}" gpu_bench) || { echo "$rows" && return 1; }
      type -P python3 >/dev/null || { echo "$rows" && return; }
      within 45 python3 "$here/python/gpu_peers.py" <<<"$rows"
      ;;
    programs) beside_a_daemon 60 gpu_programs.py torch --match "$match" ;;
    sweep) sweep_beside torch 115 ;;
    cupy) sweep_beside cupy 35 ;;
  esac
}

run_parts() {
  local part failed=()
  for part in "${parts[@]}"; do
    printf '\n== %s\n' "$part"
    run_part "$part" || failed+=("$part")
    # Without a GPU, nothing else can pass.
    [[ ${failed[0]:-} == info ]] && break
  done
  printf '\n== result\n'
  ((${#failed[@]} == 0)) && echo "all checks passed" && return
  printf 'FAILED: %s\n' "${failed[@]}"
  return 1
}

run_parts 2>&1 | tee "$report"
