"""Arrow Flight: a server that keeps one table, and its client."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import flight

from peers import python_child


class Server(flight.FlightServerBase):  # type: ignore[misc]
    table: Any = None

    def do_put(self, context: Any, descriptor: Any, reader: Any, writer: Any) -> None:
        self.table = None
        self.table = reader.read_all()

    def do_get(self, context: Any, ticket: Any) -> Any:
        return flight.RecordBatchStream(self.table)

    def do_action(self, context: Any, action: Any) -> list[Any]:
        return []


class Client:
    def __init__(self, location: str) -> None:
        self._client = flight.connect(location, generic_options=[("grpc.enable_http_proxy", 0)])
        self._size = 0

    def upload(self, array: NDArray[np.float32], batch_bytes: int) -> None:
        table = pa.table({"x": array})
        writer, _ = self._client.do_put(flight.FlightDescriptor.for_path("x"), table.schema)
        writer.write_table(table, max_chunksize=batch_bytes // array.itemsize)
        writer.close()
        self._size = array.size

    def download(self) -> Any:
        """The way that pyarrow's documentation shows."""
        return self._client.do_get(flight.Ticket(b"x")).read_all()["x"].to_numpy()

    def download_by_batch(self) -> NDArray[np.float32]:
        """Hand-tuned: copies each batch into place as it arrives."""
        array = np.empty(self._size, np.float32)
        done = 0
        for chunk in self._client.do_get(flight.Ticket(b"x")):
            array[done : done + chunk.data.num_rows] = chunk.data[0].to_numpy()
            done += chunk.data.num_rows
        return array

    def empty_call(self) -> None:
        list(self._client.do_action(flight.Action("nothing", b"")))


@contextlib.contextmanager
def connect(location: str) -> Iterator[Client]:
    with python_child("peers.flight", location) as port:
        yield Client(location.replace(":0", f":{port}"))


if __name__ == "__main__":
    with Server(sys.argv[1]) as server:
        print(server.port)
        sys.stdin.read()
