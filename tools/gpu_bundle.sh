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
mkdir -p "$top"/{bin,lib} dist
cp build/bin/{tensoryard,tensoryard-server,engine_test,client_test,gpu_bench} "$top/bin"
cp "$module" "$top/lib"
cp bench/gpu_peers.py examples/digits.csv LICENSE "$top"
cp tools/gpu_check.sh "$top/run"

ldd "$top"/bin/* "$module" |
  awk -v ours="$CONDA_PREFIX/" 'index($3, ours) == 1 && !seen[$1]++ { print $3 }' |
  xargs cp --dereference --target-directory "$top/lib"
strip --strip-unneeded "$top"/{bin,lib}/*
# Unlike a RUNPATH, a program's RPATH also serves the libraries that it loads. conda's libraries
# already look beside themselves.
# shellcheck disable=SC2016
patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$top"/bin/* "$top/lib/${module##*/}"

tar -C "$scratch" -c "$name" | zstd -q -9 -T0 -f -o "$archive"
size=$(stat -c %s "$archive")
echo "$archive: $((size >> 20)) MiB. On the GPU machine: tar -xf $name.tar.zst && $name/run"
if ((size >= limit)); then
  echo "dev: that is over the limit of $((limit >> 20)) MiB" >&2
  exit 1
fi
