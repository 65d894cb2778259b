"""Clients for the load test. Anything but a right answer or a lack of memory ends the process."""

import json
import os
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tensoryard as ty


@ty.compile
def doubled(x):
    return x + x


def one_round(session, share, choices, pace):
    """Holds `share` bytes for a moment: a quarter uploaded, and the rest computed."""
    value = choices.randrange(100)
    count = int(share / 16 * choices.uniform(0.75, 1.25))
    x = session.put(np.broadcast_to(np.float32(value), count))
    twice = doubled(x) if choices.random() < 0.3 else x + x
    joined = ty.concat([x, twice])
    assert float(joined[-1]) == 2 * value
    if choices.random() < 0.2:
        assert (twice.numpy() == 2 * value).all()
    # Every row of the board has one value all along it, whoever assigned it last.
    row = choices.randrange(1000)
    session.assign("board", row, x[0])
    assert len(set(session.load("board")[row].numpy())) == 1
    time.sleep(pace * choices.uniform(0.5, 3))


def main(address, threads, share, seed, pace):
    """Runs until its standard input ends."""
    is_over = threading.Event()

    def client(number):
        choices, outcomes = random.Random(seed + number), Counter()
        time.sleep(choices.uniform(0, 5 * (pace - 1)))
        with ty.connect(address, "ann", lease=8) as session:
            while not is_over.is_set():
                try:
                    one_round(session, share, choices, pace)
                    outcomes["right"] += 1
                except ty.OutOfMemoryError as error:
                    assert "memory limit is in use" in str(error)  # noqa: PT017
                    outcomes["out of memory"] += 1
                if outcomes["out of memory"]:
                    session.stats()
                    time.sleep(pace * choices.uniform(0, 0.5))
        return outcomes

    # Real clients have cores of their own. Here their thousands of threads would starve the daemon.
    os.nice(15)
    # A thread that waits for Python's lock wakes once in each such interval. At the usual 5 ms, a
    # thousand of them fill two cores with waking, and those that hold the locks hardly run.
    sys.setswitchinterval(1)
    with ThreadPoolExecutor(threads) as pool:
        outcomes = pool.map(client, range(threads))
        sys.stdin.read()
        is_over.set()
        print(json.dumps(sum(outcomes, Counter())))
