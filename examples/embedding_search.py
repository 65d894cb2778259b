"""An asyncio service that finds the nearest of many embeddings, which stay in the daemon.

Usage: embedding_search.py [ADDRESS]. It listens on loopback, answers its own queries, and stops. A
query is a line with a JSON vector, and the answer a line with the ten nearest rows.
"""

import asyncio
import functools
import json
import sys

import numpy as np

import tensoryard as ty

ROWS, WIDTH, QUERIES = 100_000, 384, 32


async def answer(
    index: ty.Array, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async for line in reader:
        scores = ty.gemv(index, np.array(json.loads(line), np.float32))
        nearest = await ty.top_k(scores, 10).indices.numpy_async()
        writer.write(json.dumps(nearest.tolist()).encode() + b"\n")
        await writer.drain()
    writer.close()


async def ask(port: int, vector: list[float]) -> list[int]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(json.dumps(vector).encode() + b"\n")
    writer.write_eof()
    nearest: list[int] = json.loads(await reader.read())
    writer.close()
    return nearest


async def main() -> None:
    with ty.connect(sys.argv[1]) if sys.argv[1:] else ty.local():
        vectors = ty.random.normal((ROWS, WIDTH), seed=0, dtype=ty.float32)
        vectors /= ty.linalg.vector_norm(vectors, axis=1, keepdims=True)
        index = ty.astype(vectors, ty.float16)
        sources = np.arange(QUERIES) * (ROWS // QUERIES)
        noisy = vectors[sources] + 0.05 * ty.random.normal((QUERIES, WIDTH), seed=1)
        queries = (await noisy.numpy_async()).tolist()

        async with await asyncio.start_server(
            functools.partial(answer, index), "127.0.0.1", 0
        ) as service:
            port = service.sockets[0].getsockname()[1]
            answers = await asyncio.gather(*(ask(port, query) for query in queries))
    found = sum(nearest[0] == source for nearest, source in zip(answers, sources, strict=True))
    print(f"{found} of {QUERIES} queries found their source first")


if __name__ == "__main__":
    asyncio.run(main())
