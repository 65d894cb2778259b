#!/usr/bin/env bash
# Run by ./dev gpu-bundle: packs the programs, the tests and every library but NVIDIA's and glibc.
set -euo pipefail
cd "$(dirname "$0")/.."

name=tensoryard-gpu-check
archive=dist/$name.tar.zst
limit=$((48 << 20))
module=build/lib/libtensoryard_cuda.so
if [[ ! -e $module ]]; then
  echo "dev: there is no CUDA toolkit to build with; run again with TENSORYARD_CUDA=on" >&2
  exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
top=$scratch/$name
mkdir -p dist
python tools/install.py "$top" --with-program={engine_test,client_test,gpu_bench}
rm -r "$top"/{include,lib/cmake,lib/libtensoryard_client.so*}
cp bench/gpu_peers.py examples/digits.csv "$top"
cp tools/gpu_check.sh "$top/run"

tar -C "$scratch" -c "$name" | zstd -q -9 -T0 -f -o "$archive"
size=$(stat -c %s "$archive")
echo "$archive: $((size >> 20)) MiB. On the GPU machine: tar -xf $name.tar.zst && $name/run"
if ((size >= limit)); then
  echo "dev: that is over the limit of $((limit >> 20)) MiB" >&2
  exit 1
fi
