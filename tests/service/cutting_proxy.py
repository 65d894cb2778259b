import contextlib
import random
import select
import socket
import socketserver
import threading


class CuttingProxy(socketserver.ThreadingTCPServer):
    """Forwards to a daemon on loopback, and cuts each connection after some bytes, at random."""

    def __init__(self, target, mean_bytes, seed=0):
        super().__init__(("127.0.0.1", 0), None)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.mean_bytes = mean_bytes
        self.refusing = False
        self.cuts = 0
        self._target = ("127.0.0.1", int(target.rpartition(":")[2]))
        self._random = random.Random(seed)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, _):
        share, passed = self._random.expovariate(1), 0
        with contextlib.suppress(OSError), socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.refusing:
                for source in select.select([client, server], [], [], 0.02)[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    left = max(int(share * self.mean_bytes) - passed, 0)
                    (server if source is client else client).sendall(data[:left])
                    passed += len(data)
                    if len(data) > left:
                        self.cuts += 1
                        return

    def __exit__(self, *exception):
        self.refusing = True
        self.shutdown()
        self.server_close()
