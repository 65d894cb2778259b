#!/usr/bin/env bash
# Run by ./dev package: writes the tarball, the two wheels and the sdist to dist/.
set -euo pipefail
cd "$(dirname "$0")/.."

name=tensoryard-$(<VERSION)-linux-$(uname -m)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p dist

python tools/install.py "$scratch/$name"
tar -C "$scratch" --sort=name --owner=0 --group=0 --numeric-owner -c "$name" |
  zstd -q -12 -T0 -f -o "dist/$name.tar.zst"
PYTHONPATH='' python -m build --quiet --outdir dist >&2
python tools/server_wheel.py "$scratch/$name" dist >&2
ls dist/tensoryard*-"$(<VERSION)"*
