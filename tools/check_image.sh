#!/usr/bin/env bash
# Usage: tools/check_image.sh [TARGET [BUILD_OPTION]...]. Builds the image, has a client outside it
# store a tensor and compute an SVD, restarts it, and finds the tensor again.
#
# It uses Docker where there is an engine. Otherwise it needs root, buildah, debootstrap and
# iproute2: it makes a Debian base, and runs the container in a network namespace of its own.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:-cpu}
image=tensoryard-check:$target
scratch=$(mktemp -d)
options=(--target "$target" --tag "$image" --build-arg "VERSION=$(<VERSION)" "${@:2}")
export TENSORYARD_TOKEN=$RANDOM$RANDOM$RANDOM TENSORYARD_TLS_CA=$scratch/secrets/tls.crt
flags=(--token-file /secrets/tokens --tls-cert /secrets/tls.crt --tls-key /secrets/tls.key)

if docker info >/dev/null 2>&1; then
  name=tensoryard-check-$$
  build() { docker build "${options[@]}" .; }
  image_bytes() { docker image inspect --format '{{.Size}}' "$image"; }
  run_bare() { docker run --rm "$image"; }
  start() {
    docker run --detach --rm --name "$name" --publish 127.0.0.1::7433 --volume "$name:/data" \
      --volume "$scratch/secrets:/secrets:ro" "$image" "${flags[@]}" >/dev/null
    address=$(docker port "$name" 7433)
  }
  inside() { docker exec "$name" "$@"; }
  outside() { "$@"; }
  stop() { docker stop "$name" >/dev/null && docker wait "$name" >/dev/null 2>&1 || true; }
  clean_up() { stop && docker volume rm --force "$name" >/dev/null; }
else
  namespace=tensoryard-check-$$
  address=127.0.0.1:7433
  export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker
  buildah() { command buildah --storage-driver vfs --root "$scratch/store" --runroot "$scratch/run" "$@"; }
  build() {
    debootstrap --variant=minbase bookworm "$scratch/root" >/dev/null
    rm -rf "$scratch"/root/var/{cache/apt/*,lib/apt/lists/*} "$scratch"/root/usr/share/{doc,info,locale,man}/*
    container=$(buildah from scratch)
    buildah add --quiet "$container" "$scratch/root" /
    buildah commit --quiet --rm "$container" localhost/debian >/dev/null
    buildah build --network host --pull-never --build-arg BASE=localhost/debian \
      --build-arg CUDA_BASE=localhost/debian "${options[@]}" .
    ip netns add "$namespace" && ip -netns "$namespace" link set lo up
    mkdir "$scratch/data" && chown 7433 "$scratch/data"
    mkdir -m 1777 "$scratch/check"
    read -ra entrypoint <<<"$(buildah inspect --format '{{range .Docker.Config.Entrypoint}}{{.}} {{end}}' "$image")"
    container=$(buildah from "$image")
    # Or buildah would hide our folder under a volume that lasts for one run.
    buildah config --volume /data- "$container"
  }
  image_bytes() { du -sb "$(buildah mount "$container")" | cut -f1; }
  outside() { nsenter --net="/run/netns/$namespace" "$@"; }
  inside() {
    outside buildah --storage-driver vfs --root "$scratch/store" --runroot "$scratch/run" run \
      --network host --volume "$scratch/data:/data" --volume "$scratch/check:/check" \
      --volume "$scratch/secrets:/secrets:ro" "$container" -- "$@"
  }
  run_bare() { inside "${entrypoint[@]}"; }
  start() {
    # shellcheck disable=SC2016
    inside sh -c 'echo $$ >/check/pid && exec "$@"' sh "${entrypoint[@]}" "${flags[@]}" &
  }
  stop() { kill "$(<"$scratch/check/pid")" && rm "$scratch/check/pid" && wait $!; }
  clean_up() { [[ ! -e $scratch/check/pid ]] || stop; ip netns delete "$namespace"; }
fi
trap 'clean_up || true; rm -rf "$scratch"' EXIT

fail() { echo "check_image: $1" >&2 && exit 1; }
client() { outside ./dev run --server "$address" "$@"; }
start_and_wait() {
  start
  for _ in {1..60}; do
    inside tensoryard --server unix:/dev/shm/tensoryard.sock health 2>/dev/null && return
    sleep 0.5
  done
  fail "it never became healthy"
}

mkdir -m 755 "$scratch/secrets"
echo "check $TENSORYARD_TOKEN" >"$scratch/secrets/tokens"
./dev exec openssl req -quiet -x509 -newkey rsa:2048 -noenc -days 1 -subj /CN=tensoryard \
  -addext subjectAltName=IP:127.0.0.1 -keyout "$scratch/secrets/tls.key" -out "$TENSORYARD_TLS_CA"
chmod 644 "$scratch"/secrets/*

build
megabytes=$(($(image_bytes) / 1000000))
[[ $target != cpu ]] || ((megabytes < 250)) || fail "the image takes $megabytes MB"
[[ $(run_bare 2>&1) == *"is open to the network"* ]] || fail "it listens without protection"

start_and_wait
[[ $(inside id -u) != 0 ]] || fail "it runs as root"
client put digits examples/digits.csv
before=$(client svd @digits --values-only)
[[ $before == *2193.1* ]] || fail "the largest singular value is wrong: $before"
stop || fail "it did not stop cleanly on SIGTERM"
if client health 2>/dev/null; then fail "it still serves after being stopped"; fi
start_and_wait
[[ $(client svd @digits --values-only) == *2193.1* ]] || fail "the tensor did not survive a restart"
echo "check_image: $target passed, at $megabytes MB"
