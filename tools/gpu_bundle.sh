#!/usr/bin/env bash
# Run by ./dev gpu-bundle: packs the programs, the tests and every library but NVIDIA's and glibc.
set -euo pipefail
cd "$(dirname "$0")/.."

name=tensoryard-gpu-check
archive=dist/$name.tar.gz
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
rm -r "$top"/{include,lib/cmake,lib/libtensoryard{,_client}.so*}
cp examples/digits.csv "$top"

# ICU's tables would be a quarter of the bundle, whose only text is ASCII. ICU runs without them.
tables=$(echo "$top"/lib/tensoryard/libicudata.so.*)
echo "const char icudt${tables##*.}_dat[64] = {0};" |
  gcc -x c -shared -fPIC -Wl,-soname,"${tables##*/}" -o "$tables" -
"$top/bin/tensoryard" --local --device cpu svd --values-only "$top/digits.csv" >/dev/null

mkdir "$top/python"
cp -r bench/{array_program.py,gpu_{peers,programs,sweep}.py,programs,sweep} python/tensoryard "$top/python"
cp tools/gpu_check.sh "$top/run"

# libdeflate writes the format of gzip, but 3% smaller.
tar -C "$scratch" --exclude=__pycache__ -c "$name" | libdeflate-gzip -10 -c >"$archive"
size=$(stat -c %s "$archive")
echo "$archive: $((size >> 20)) MiB. On the GPU machine: tar -xf $name.tar.gz && $name/run"
if ((size >= limit)); then
  echo "dev: that is over the limit of $((limit >> 20)) MiB" >&2
  exit 1
fi
