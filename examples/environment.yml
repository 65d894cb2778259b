# The Python client, with what examples/generate.py needs to download a model by its name.
# tools/with_models.sh installs it in the user's cache folder.
name: tensoryard-models
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - numpy=2
  - ml_dtypes
  - grpcio
  - protobuf
  - huggingface_hub
