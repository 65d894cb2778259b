"""The bytes of an HTTP/2 connection that carries one streaming gRPC call, and nothing else.

This does no I/O, and reads no headers: it only notes that the call has ended.
"""

import struct
from collections import deque
from collections.abc import Iterable

from tensoryard._transport._wire import varint

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
# The length and the kind share the first word. The flags and the stream follow.
_FRAME_HEADER = struct.Struct(">IBI")
# Whether a message is compressed, and its length.
_MESSAGE_HEADER = struct.Struct(">BI")
_SETTING = struct.Struct(">HI")
_WORD = struct.Struct(">I")

_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
_END_STREAM = _ACKNOWLEDGES = 1
_END_HEADERS, _PADDED = 4, 8
_INITIAL_WINDOW, _MAX_FRAME_SIZE = 4, 5
_CONNECTION, _CALL = 0, 1
_DEFAULT_WINDOW, _DEFAULT_FRAME_SIZE = 65535, 16384


def _frame(kind: int, flags: int, stream: int, payload: bytes | memoryview) -> bytes:
    return _FRAME_HEADER.pack(len(payload) << 8 | kind, flags, stream) + payload


def _literal(text: str) -> bytes:
    """A header's name or value as HPACK writes it: its length, and then its plain bytes."""
    encoded = text.encode()
    size = len(encoded)
    return (bytes((size,)) if size < 0x7F else b"\x7f" + varint(size - 0x7F)) + encoded


class CallFraming:
    """The client's end. `window` is how many bytes of responses may be under way."""

    def __init__(self, headers: Iterable[tuple[str, str]], window: int) -> None:
        settings = _SETTING.pack(_INITIAL_WINDOW, window) + _SETTING.pack(_MAX_FRAME_SIZE, window)
        fields = b"".join(b"\0" + _literal(name) + _literal(value) for name, value in headers)
        #: What is ready for the socket. The owner deletes what it has written.
        self.outgoing = bytearray(
            _PREFACE
            + _frame(_SETTINGS, 0, _CONNECTION, settings)
            + _frame(_WINDOW_UPDATE, 0, _CONNECTION, _WORD.pack(window - _DEFAULT_WINDOW))
            + _frame(_HEADERS, _END_HEADERS, _CALL, fields)
        )
        #: The requests that flow control holds back.
        self.held: deque[bytes | memoryview] = deque()
        #: Whether the server has ended the call.
        self.has_ended = False
        self._window = window
        self._bytes_to_give_back = 0
        # How many bytes the server will take, by stream.
        self._room = {_CONNECTION: _DEFAULT_WINDOW, _CALL: _DEFAULT_WINDOW}
        self._settings = {_INITIAL_WINDOW: _DEFAULT_WINDOW, _MAX_FRAME_SIZE: _DEFAULT_FRAME_SIZE}
        self._part_of_frame = bytearray()
        self._part_of_response = bytearray()

    def send(self, request: bytes) -> None:
        self.held.append(_MESSAGE_HEADER.pack(0, len(request)) + request)
        self._frame_what_fits()

    def receive(self, data: bytes) -> list[bytes]:
        """Takes the next bytes from the socket, and returns the responses that they complete."""
        frames = self._part_of_frame
        frames += data
        while len(frames) >= _FRAME_HEADER.size:
            word, flags, stream = _FRAME_HEADER.unpack_from(frames)
            if (end := _FRAME_HEADER.size + (word >> 8)) > len(frames):
                break
            self._take_frame(word & 0xFF, flags, stream, frames[_FRAME_HEADER.size : end])
            del frames[:end]
        responses, rest = [], self._part_of_response
        while len(rest) >= _MESSAGE_HEADER.size:
            if (end := _MESSAGE_HEADER.size + _MESSAGE_HEADER.unpack_from(rest)[1]) > len(rest):
                break
            responses.append(bytes(rest[_MESSAGE_HEADER.size : end]))
            del rest[:end]
        return responses

    def _frame_what_fits(self) -> None:
        held, room = self.held, self._room
        while held:
            most = min(room[_CONNECTION], room[_CALL], self._settings[_MAX_FRAME_SIZE])
            if most <= 0:
                return
            piece = held.popleft()
            if len(piece) > most:
                whole = memoryview(piece)
                piece = whole[:most]
                held.appendleft(whole[most:])
            room[_CONNECTION] -= len(piece)
            room[_CALL] -= len(piece)
            self.outgoing += _frame(_DATA, 0, _CALL, piece)

    def _take_frame(self, kind: int, flags: int, stream: int, payload: bytearray) -> None:
        if kind == _DATA:
            self._give_back(len(payload))
            if flags & _PADDED:
                payload = payload[1 : len(payload) - payload[0]]
            self._part_of_response += payload
        elif kind == _WINDOW_UPDATE:
            self._room[stream] += _WORD.unpack(payload)[0]
            self._frame_what_fits()
        elif kind == _SETTINGS and not flags & _ACKNOWLEDGES:
            old_window = self._settings[_INITIAL_WINDOW]
            self._settings.update(_SETTING.iter_unpack(payload))
            self._room[_CALL] += self._settings[_INITIAL_WINDOW] - old_window
            self.outgoing += _frame(_SETTINGS, _ACKNOWLEDGES, _CONNECTION, b"")
            self._frame_what_fits()
        elif kind == _PING and not flags & _ACKNOWLEDGES:
            self.outgoing += _frame(_PING, _ACKNOWLEDGES, _CONNECTION, bytes(payload))
        if kind == _RESET or (kind in (_DATA, _HEADERS) and flags & _END_STREAM):
            self.has_ended = True

    def _give_back(self, received: int) -> None:
        """Lets the server send as much again, once it has used half of its window."""
        self._bytes_to_give_back += received
        if 2 * self._bytes_to_give_back >= self._window:
            increment = _WORD.pack(self._bytes_to_give_back)
            for stream in (_CONNECTION, _CALL):
                self.outgoing += _frame(_WINDOW_UPDATE, 0, stream, increment)
            self._bytes_to_give_back = 0
