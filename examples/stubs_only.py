"""A client with nothing of ours but the .proto files, as one in any language would be.

    mkdir stubs
    protoc -I proto --python_out stubs --grpc_python_out stubs \\
        --plugin=protoc-gen-grpc_python="$(command -v grpc_python_plugin)" \\
        proto/tensoryard/v1/*.proto
    PYTHONPATH=stubs python examples/stubs_only.py 127.0.0.1:7433

It uploads a matrix under a name, factors it there, and reads the singular values back.
"""

import array
import sys
from collections.abc import Iterator
from typing import Any

import grpc
from tensoryard.v1 import operations_pb2, service_pb2, service_pb2_grpc, tensor_pb2, transfer_pb2

NAME = "examples/diagonal"
SIDE = 500
CHUNK_BYTES = 1 << 20


def upload_requests(data: bytes) -> Iterator[Any]:
    matrix = tensor_pb2.TensorType(dtype=tensor_pb2.DTYPE_FLOAT64, shape=[SIDE, SIDE])
    yield transfer_pb2.UploadRequest(target=transfer_pb2.UploadTarget(name=NAME, type=matrix))
    for start in range(0, len(data), CHUNK_BYTES):
        yield transfer_pb2.UploadRequest(data=data[start : start + CHUNK_BYTES])


def main(address: str) -> None:
    # Row-major and little-endian, with 1 to 500 on the diagonal.
    matrix = array.array("d", (i + 1 if i == j else 0 for i in range(SIDE) for j in range(SIDE)))
    with grpc.insecure_channel(address) as channel:
        service = service_pb2_grpc.TensorServiceStub(channel)
        service.Upload(upload_requests(matrix.tobytes()))
        request = operations_pb2.SvdRequest(a=operations_pb2.Operand(name=NAME), values_only=True)
        values = array.array("d", b"".join(chunk.data for chunk in service.Svd(request)))
        service.DeleteTensor(service_pb2.DeleteTensorRequest(name=NAME))
    print("largest singular values:", values[:3].tolist())


if __name__ == "__main__":
    main(sys.argv[1])
