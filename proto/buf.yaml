version: v2
lint:
  use: [STANDARD]
  # Every RPC that gives tensors streams the same TensorChunk, so that one reader serves them all.
  except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME]
  # It would have D_TYPE_FLOAT32.
  ignore_only:
    ENUM_VALUE_PREFIX: [tensoryard/v1/tensor.proto]
breaking:
  use: [FILE]
