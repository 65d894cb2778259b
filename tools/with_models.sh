#!/usr/bin/env bash
# Usage: ./dev exec tools/with_models.sh ARGUMENT...
# Runs Python with those arguments, in an environment that can download models from Hugging Face.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"
models=$(environment_for "$root/examples/environment.yml")

PYTHONPATH=$root/python:$root/examples exec "$models/bin/python" "$@"
