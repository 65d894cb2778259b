"""The protocol with nothing in between: default gRPC settings, and no client-side checks."""

import contextlib
import queue

import grpc
import numpy as np
import pytest

import tensoryard as ty
from tensoryard._dtypes import TensorType
from tensoryard._transport import _wire

SERVICE = _wire.message("RunRequest").DESCRIPTOR.file.pool.FindServiceByName(_wire.SERVICE)
Code = grpc.StatusCode


def type_of(array):
    return TensorType(array.dtype, array.shape).to_wire()


def tensor(array):
    return {**type_of(array), "data": array.tobytes()}


def inline(array):
    return {"tensor": tensor(np.asarray(array))}


def number_of(dtype):
    return TensorType(dtype, ()).to_wire()["dtype"]


def collect(chunks):
    """The tensors in a stream of chunks, by name."""
    parts = []
    for chunk in chunks:
        if chunk.HasField("type"):
            parts.append((chunk.name, TensorType.from_wire(chunk.type), []))
        parts[-1][2].append(chunk.data)
    return {
        name: np.frombuffer(b"".join(data), dtype).reshape(shape)
        for name, (dtype, shape), data in parts
    }


@contextlib.contextmanager
def fails(code, words):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code() == code
    assert words in caught.value.details()


def assert_error(reply, code, words):
    assert reply.error.code == code.value[0]
    assert words in reply.error.message


class RawClient:
    """`client.Dot(x=..., y=...)`, or `client.Upload(iterable of dicts)`."""

    def __init__(self, address, token=None):
        self.channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self._sessions = []
        self._options = {
            "timeout": 60,
            "metadata": token and [("authorization", f"Bearer {token}")],
        }

    def __getattr__(self, name):
        if name not in SERVICE.methods_by_name:
            raise AttributeError(name)
        method = SERVICE.methods_by_name[name]
        kinds = [
            ("stream" if s else "unary") for s in (method.client_streaming, method.server_streaming)
        ]
        call = getattr(self.channel, "_".join(kinds))(
            f"/{SERVICE.full_name}/{name}",
            request_serializer=lambda fields: _wire.encode(method.input_type.name, **fields),
            response_deserializer=_wire.message(method.output_type.name).FromString,
        )
        if method.client_streaming:
            return lambda requests: call(iter(requests), **self._options)
        return lambda **fields: call(fields, **self._options)

    def open(self, **fields):
        self._sessions.append(self.OpenSession(**fields).session)
        return Stream(self, self._sessions[-1])

    def close(self):
        for session in self._sessions:
            with contextlib.suppress(grpc.RpcError):
                self.CloseSession(session=session)
        self.channel.close()


class Stream:
    """A Run stream."""

    def __init__(self, client, session):
        self.session = session
        self.requests = queue.SimpleQueue()
        self.requests.put({"session": session})
        self.call = client.Run(iter(self.requests.get, None))
        self.sent = next(self.call).received
        self._replies = {}

    @property
    def point(self):
        return {"id": self.session, "after": self.sent}

    def send(self, *commands, first_sequence=None):
        first = first_sequence or self.sent + 1
        self.requests.put({"first_sequence": first, "commands": commands})
        self.sent = max(self.sent, first + len(commands) - 1)

    def reply(self, sequence):
        while sequence not in self._replies:
            self._replies.update({reply.sequence: reply for reply in next(self.call).replies})
        return self._replies.pop(sequence)

    def ask(self, *commands):
        """The reply to the last."""
        self.send(*commands)
        return self.reply(self.sent)

    def read(self, handle):
        return self.ask({"read": {"handle": handle, "max_bytes": 1 << 20}})

    def value(self, handle):
        reply = self.read(handle)
        dtype, shape = TensorType.from_wire(reply.tensor)
        assert reply.HasField("tensor"), reply
        return np.frombuffer(reply.tensor.data, dtype).reshape(shape)


def write(handle, array):
    return {"write": {"handle": handle, **inline(array)}}


def op(name, operands, results, **attributes):
    return {
        "op": {"name": name, "operands": operands, "results": results, "attributes": attributes}
    }


def declare(handle, shape, dtype=ty.uint8):
    return {
        "declare_upload": {"handle": handle, "type": {"dtype": number_of(dtype), "shape": shape}}
    }
