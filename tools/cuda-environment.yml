# A CUDA toolkit, which ./dev installs on a machine that has a GPU and none of its own.
name: tensoryard-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - libcublas-dev
  - libcusolver-dev
  - libcufft-dev
