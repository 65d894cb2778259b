#!/usr/bin/env bash
# Run by ./dev check-deploy: validates the proto and what is in deploy/, with each one's own tool.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"
PATH=$PATH:$(environment_for "$root/tools/deploy-environment.yml")/bin
cd "$root"
exec pytest tests/deploy/check_manifests.py "$@"
