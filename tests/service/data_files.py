"""Looking into a data directory from outside the daemon."""

import contextlib
import sqlite3


def chunk_files(directory):
    return sorted((directory / "chunks").iterdir(), key=lambda file: int(file.stem))


def query(directory, sql):
    with contextlib.closing(sqlite3.connect(directory / "catalogue.sqlite")) as database:
        return database.execute(sql).fetchone()[0]


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
