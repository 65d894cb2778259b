"""Timing, and the rows that it gives."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    peer: str
    peer_seconds: float
    # The least that the ratio should be; zero for none.
    target: float = 0
    # The least time that the machine allows, where it is known, and which limit sets it.
    floor_seconds: float = 0
    limit: str = ""
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def geometric_mean(work: str, rows: Sequence[Row], target: float = 0) -> Row:
    ours = statistics.geometric_mean(row.seconds for row in rows)
    theirs = statistics.geometric_mean(row.peer_seconds for row in rows)
    return Row(
        f"geometric mean of {work} ({len(rows)} rows)", ours, "the fastest peers", theirs, target
    )


class Measured(float):
    """Seconds, as returned by a contender that times itself."""


# Rows whose names contain none of these are skipped, where a suite can. Empty for all rows.
row_filters: list[str] = []


def wanted(name: str) -> bool:
    return not row_filters or any(text in name for text in row_filters)


def interleaved(
    rounds: int, contenders: Mapping[str, Callable[[], object]], calls: int = 1, settle: float = 0
) -> dict[str, float]:
    """The median seconds of one call of each. They take turns, warming up before every turn."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            time.sleep(settle)
            # On a virtual machine, memory that lay free through another's turn may have gone back
            # to the host, and is then slow to touch.
            work()
            time.sleep(0.05)
            start = time.perf_counter()
            for _ in range(calls):
                result = work()
            seconds = (time.perf_counter() - start) / calls
            times[name].append(result if isinstance(result, Measured) else seconds)
            del result
    return {name: statistics.median(samples) for name, samples in times.items()}


def native(*command: str) -> Iterator[Row]:
    """The rows that one of the C++ benchmarks prints."""
    for line in subprocess.check_output(command, text=True).splitlines():
        fields = json.loads(line)
        del fields["ratio"]
        yield Row(**fields)
