# Everything needed to build, test and lint. ./dev installs it in the user's cache folder.
name: tensoryard
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx_linux-64=14
  - gxx=14
  - gfortran=14
  - binutils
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
  - icu
  - libhwy=1.4
  - sleef=3.9
  - lz4-c=1.10
  - zlib
  - zlib-ng=2.3
  - zstd=1.5
  - zfp=1.0.1
  - xxhash=0.8
  - libsqlite=3
  - openssl=3
  # Later builds find their thread-local data through the loader, which in glibc 2.39 calls malloc
  # in turn. The daemon then overflows its stack when it loads CUDA.
  - jemalloc=5.2.1=*_0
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
  - nginx
  - shellcheck
  - python=3.11
  - pip
  - numpy=2
  - scipy
  - scikit-learn
  - ml_dtypes
  - pandas
  - xarray
  # This also brings libdeflate, which compresses the GPU bundle.
  - matplotlib-base
  - safetensors
  - h5py
  - zarr
  - distributed
  - ndindex
  - pytest-json-report
  - python-build
  - pyyaml
  - grpcio
  - protobuf
  - pytest
  - pytest-timeout
  - pytest-xdist
  - threadpoolctl
  - hypothesis
  - mypy
  - ruff
  - types-protobuf
