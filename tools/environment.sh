# shellcheck shell=bash
# Creates and enters conda environments in the user's cache folder. The caller sets `root`.

cache=${TENSORYARD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tensoryard}
micromamba_release=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0

# Usage: quietly DOING COMMAND... Shows the command's output only if it fails.
quietly() {
  local output
  echo "dev: $1" >&2
  output=$("${@:2}" 2>&1 </dev/null) && return
  printf '%s\ndev: failed while %s\n' "$output" "$1" >&2
  exit 1
}

first_program() {
  local name
  for name; do type -P "$name" && return; done
  return 1
}

package_manager() {
  local platform=linux-64
  # conda is the last resort: it may refuse to work until its own channels' terms are accepted.
  first_program micromamba "$cache/micromamba" mamba && return
  [[ $(uname -m) == aarch64 ]] && platform=linux-aarch64
  if ! (quietly "fetching micromamba" \
    curl -fsSL -o "$cache/micromamba.part" "$micromamba_release/micromamba-$platform"); then
    first_program conda
    return
  fi
  chmod +x "$cache/micromamba.part"
  mv "$cache/micromamba.part" "$cache/micromamba"
  echo "$cache/micromamba"
}

# Usage: environment_for FILE. Prints the prefix, which is named after the file's contents so that
# checkouts share it for as long as they agree.
environment_for() {
  local name dir manager
  name=$(sed -n 's/^name: //p' "$1")
  dir=$cache/$name-$(grep -v '^ *#' "$1" | sha256sum | cut -c1-12)
  mkdir -p "$cache"
  (
    flock 9
    [[ -e $dir/complete ]] && exit
    manager=$(package_manager) || exit
    rm -rf "$dir"
    MAMBA_ROOT_PREFIX=$cache/mamba quietly "installing the $name environment in $dir" \
      "$manager" env create --yes --prefix "$dir" --file "$1"
    touch "$dir/complete"
  ) 9>"$cache/lock" && echo "$dir"
}

has_gpu() { [[ -e /dev/nvidiactl || -e /dev/dxg ]]; }

# Sets CUDACXX if there is a toolkit, adding one where a GPU, or TENSORYARD_CUDA=on, asks for it.
find_cuda() {
  local toolkit
  if [[ ${TENSORYARD_CUDA:-} == off ]]; then
    unset CUDACXX
    return
  fi
  CUDACXX=$(first_program "${CUDACXX:-nvcc}" "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc") || true
  # Older toolkits do not accept our compiler.
  if [[ -z $CUDACXX || $("$CUDACXX" --version) != *"release 1"[3-9]* ]]; then
    unset CUDACXX
    has_gpu || [[ ${TENSORYARD_CUDA:-} == on ]] || return 0
    toolkit=$(environment_for "${root:?}/tools/cuda-environment.yml")
    CUDACXX=$toolkit/bin/nvcc
  fi
  export CUDACXX
}

enter_environment() {
  prefix=$(environment_for "${root:?}/environment.yml")
  find_cuda
  export PATH=$prefix/bin:$PATH CONDA_PREFIX=$prefix
  export CC=$prefix/bin/gcc CXX=$prefix/bin/g++ CUDAHOSTCXX=$prefix/bin/g++
  export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  export PYTHONNOUSERSITE=1
}
