"""A long link on loopback, for the tests and the benchmarks."""

import contextlib
import fcntl
import os
import queue
import select
import socket
import subprocess
import sys
import threading
import time

_PIPE_BYTES = 1 << 20
# The most that may be under way in each direction is this many full pipes.
_PIPES = 48


class DelayingProxy:
    """Forwards `address` to a port on loopback, and adds `delay` seconds to each round trip.

    It runs as a process of its own, so that it does not compete for the caller's interpreter.

        with DelayingProxy(daemon.tcp, delay=0.02) as proxy:
            session = ty.connect(proxy.address)
    """

    def __init__(self, target: str, delay: float) -> None:
        command = [sys.executable, "-u", __file__, target.rpartition(":")[2], str(delay)]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert self._process.stdout is not None
        self.address: str = self._process.stdout.readline().strip()

    def __enter__(self) -> "DelayingProxy":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.communicate()


class _Lane:
    """One direction of a connection. Its bytes wait in a ring of pipes, and are never copied."""

    def __init__(self, source: socket.socket, sink: socket.socket, delay: float) -> None:
        self._source, self._sink, self._delay = source, sink, delay
        self._pipes: list[tuple[int, int]] = []
        # The pipes that the sender has emptied.
        self._emptied: queue.SimpleQueue[tuple[int, int]] = queue.SimpleQueue()
        # When some bytes are due, their pipe, and how many they are. No bytes mark a pipe's end.
        self._under_way: queue.SimpleQueue[tuple[float, tuple[int, int], int] | None]
        self._under_way = queue.SimpleQueue()

    def run(self) -> None:
        sender = threading.Thread(target=self._send, daemon=True)
        sender.start()
        with contextlib.suppress(OSError):
            self._receive()
        self._under_way.put(None)
        sender.join()
        for pipe in self._pipes:
            for end in pipe:
                os.close(end)

    def _next_pipe(self) -> tuple[int, int]:
        if len(self._pipes) == _PIPES or not self._emptied.empty():
            return self._emptied.get()
        self._pipes.append(os.pipe())
        # A user who is past the system's allowance for pipes keeps the small default.
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(self._pipes[-1][1], fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        return self._pipes[-1]

    def _receive(self) -> None:
        readable = select.poll()
        readable.register(self._source, select.POLLIN)
        pipe = self._next_pipe()
        while readable.poll():
            try:
                count = os.splice(
                    self._source.fileno(), pipe[1], _PIPE_BYTES, flags=os.SPLICE_F_NONBLOCK
                )
            except BlockingIOError:
                self._under_way.put((0, pipe, 0))
                pipe = self._next_pipe()
                continue
            if count == 0:
                return
            self._under_way.put((time.monotonic() + self._delay, pipe, count))

    def _send(self) -> None:
        while (parcel := self._under_way.get()) is not None:
            due, pipe, count = parcel
            if count == 0:
                self._emptied.put(pipe)
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            while count > 0:
                try:
                    count -= os.splice(pipe[0], self._sink.fileno(), count)
                except OSError:
                    # The other end has gone, and the opposite lane passes that on.
                    count -= len(os.read(pipe[0], count))
        with contextlib.suppress(OSError):
            self._sink.shutdown(socket.SHUT_WR)


def _relay(client: socket.socket, port: int, delay: float) -> None:
    address = ("127.0.0.1", port)
    with client, contextlib.suppress(OSError), socket.create_connection(address) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=_Lane(server, client, delay / 2).run, daemon=True)
        back.start()
        _Lane(client, server, delay / 2).run()
        back.join()


def _serve(listener: socket.socket, port: int, delay: float) -> None:
    while True:
        client = listener.accept()[0]
        threading.Thread(target=_relay, args=(client, port, delay), daemon=True).start()


def main() -> None:
    """Takes the target's port and the delay, prints its address, and stops when its input ends."""
    listener = socket.create_server(("127.0.0.1", 0))
    arguments = (listener, int(sys.argv[1]), float(sys.argv[2]))
    threading.Thread(target=_serve, args=arguments, daemon=True).start()
    print(f"127.0.0.1:{listener.getsockname()[1]}")
    sys.stdin.read()


if __name__ == "__main__":
    main()
