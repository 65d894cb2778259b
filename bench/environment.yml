# The peers that ./dev bench measures against. They bring MKL and their own gRPC, so they live
# apart from the build environment.
name: tensoryard-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - numpy=2
  - ml_dtypes
  - grpcio
  - protobuf
  - pyarrow
  - libarrow-flight
  - pytorch-cpu
  - jax
  - jaxlib=*=cpu*
  - distributed
  - python-blosc2
  - faiss-cpu
  - scikit-learn
  - threadpoolctl
  - matplotlib-base
