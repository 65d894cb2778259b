"""PyTorch RPC. On one machine, TensorPipe picks its own shared-memory channels."""

import contextlib
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch.distributed import rpc

from peers import python_child

_kept: list[Any] = []


def _keep(tensor: Any) -> None:
    _kept[:] = [tensor]


def _give() -> Any:
    return _kept[0]


def _nothing() -> None:
    return None


def upload(array: Any) -> None:
    rpc.rpc_sync("server", _keep, (torch.from_numpy(array),))


def download() -> Any:
    return rpc.rpc_sync("server", _give).numpy()


def empty_call() -> None:
    rpc.rpc_sync("server", _nothing)


def _join(name: str, rank: int, folder: str) -> None:
    os.environ.update(TP_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo")
    warnings.filterwarnings("ignore", "You are using a Backend")
    options = rpc.TensorPipeRpcBackendOptions(init_method=f"file://{folder}/rendezvous")
    rpc.init_rpc(name, rank=rank, world_size=2, rpc_backend_options=options)


@contextlib.contextmanager
def connect() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, python_child("peers.torch_rpc", folder):
        _join("client", 0, folder)
        try:
            yield
        finally:
            rpc.shutdown()


if __name__ == "__main__":
    print("starting")
    _join("server", 1, sys.argv[1])
    # This serves until the client shuts down too, or dies.
    rpc.shutdown()
