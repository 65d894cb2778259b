"""The protocol's messages, and hand framing for the few on hot paths.

The build compiles the .proto files to a descriptor set, and the classes are made from that in a
pool of our own. Unlike generated modules, this loads under any protobuf runtime, and cannot clash
with a user's own stubs for the same files.
"""

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PROTOCOL_VERSION = 2
SERVICE = "tensoryard.v1.TensorService"

_VARINT, _FIXED64, _DELIMITED = 0, 1, 2
_Field = descriptor_pb2.FieldDescriptorProto
_WIRE_TYPES = {
    _Field.TYPE_DOUBLE: _FIXED64,
    _Field.TYPE_FIXED64: _FIXED64,
    _Field.TYPE_STRING: _DELIMITED,
    _Field.TYPE_BYTES: _DELIMITED,
    _Field.TYPE_MESSAGE: _DELIMITED,
}

_POOL = descriptor_pool.DescriptorPool()


def _make_classes() -> dict[str, Any]:
    """All of them: protobuf 4 crashes on a field whose class is not being kept alive."""
    encoded = resources.files("tensoryard").joinpath("protocol.binpb").read_bytes()
    descriptors: list[Any] = []
    for file in descriptor_pb2.FileDescriptorSet.FromString(encoded).file:
        added = _POOL.AddSerializedFile(file.SerializeToString())
        descriptors.extend(added.message_types_by_name.values())
    for descriptor in descriptors:
        descriptors.extend(descriptor.nested_types)
    return {each.full_name: message_factory.GetMessageClass(each) for each in descriptors}


_CLASSES = _make_classes()


def message(name: str) -> Any:
    """The class of a message."""
    return _CLASSES[f"tensoryard.v1.{name}"]


def encode(message_name: str, /, **fields: Any) -> bytes:
    encoded: bytes = message(message_name)(**fields).SerializeToString()
    return encoded


def command(**kind: Any) -> bytes:
    """One command as a RunRequest. Protobuf merges these when they are joined."""
    return encode("RunRequest", commands=[kind])


def command_header(kind: str, length: int) -> bytes:
    """What goes before `length` bytes of a command's own message, to make it a RunRequest."""
    inner = tag("Command", kind) + varint(length)
    return tag("RunRequest", "commands") + varint(len(inner) + length) + inner


def tag(message_name: str, field_name: str) -> bytes:
    """What a field begins with. Repeated numbers are taken to be packed."""
    field = message(message_name).DESCRIPTOR.fields_by_name[field_name]
    is_list = isinstance(field.default_value, list)
    return varint(
        field.number << 3 | (_DELIMITED if is_list else _WIRE_TYPES.get(field.type, _VARINT))
    )


def delimited(field_tag: bytes, payload: bytes) -> bytes:
    return field_tag + varint(len(payload)) + payload


def varint(value: int) -> bytes:
    if value <= 0x7F:
        return bytes((value,))
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def find_field(encoded: bytes, field_tag: bytes) -> memoryview:
    """A field's bytes, uncopied. All fields must have lengths, and tags of one byte."""
    position = 0
    while position < len(encoded):
        found = encoded[position] == field_tag[0]
        length = shift = 0
        while True:
            position += 1
            length |= (encoded[position] & 0x7F) << shift
            shift += 7
            if encoded[position] < 0x80:
                break
        position += 1 + length
        if found:
            return memoryview(encoded)[position - length : position]
    return memoryview(b"")
