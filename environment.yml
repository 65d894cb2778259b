# Everything needed to build, test and lint. ./dev installs it in the user's cache folder.
name: tensoryard
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx_linux-64=14
  - gxx=14
  - cmake>=3.28
  - ninja
  - ccache
  - pkg-config
  - patchelf
  # Libraries
  - libgrpc=1.83.1
  - libprotobuf=7.35.1
  - libabseil=20260526
  - spdlog=1.17
  - cli11=2.7
  - nlohmann_json=3.12
  - libzip=1.11
  - libhwy=1.4
  - lz4-c=1.10
  - zlib
  - zlib-ng=2.3
  - zstd=1.5
  - zfp=1.0.1
  - xxhash=0.8
  - libsqlite=3
  - openssl=3
  - prometheus-cpp=1.3
  # Before 0.3.34, concurrent calls into threaded gemm can return wrong numbers.
  - openblas=0.3.34=*openmp*
  - libblas=*=*openblas
  # Tests and lint
  - gtest=1.17
  - clang-tools=22.1.0
  - clang-22=22.1.0
  - compiler-rt22=22.1.0
  - grpcurl
  - shellcheck
  - python=3.11
  - pip
  - numpy=2
  - scipy
  - scikit-learn
  - ml_dtypes
  - grpcio
  - protobuf
  - pytest
  - pytest-timeout
  - hypothesis
  - mypy
  - ruff
  - types-protobuf
