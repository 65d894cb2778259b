"""Where a session's time went."""

import os
from pathlib import Path
from typing import Any, NamedTuple


class OpTotal(NamedTuple):
    calls: int
    seconds: float


class Profile:
    """Filled in when the block of Session.profile ends. Print it for a table."""

    def __init__(self) -> None:
        #: By op, the costliest first.
        self.ops: dict[str, OpTotal] = {}
        #: The last 10,000 ops, as JSON in the Trace Event format.
        self.trace = ""

    def _fill(self, message: Any) -> None:
        totals = sorted(message.totals, key=lambda total: -total.seconds)
        self.ops = {total.op: OpTotal(total.count, total.seconds) for total in totals}
        self.trace = message.trace_json

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the trace, for Perfetto to open."""
        Path(path).write_text(self.trace, encoding="utf-8")

    def __str__(self) -> str:
        rows = (
            f"{op:<20}{calls:>8}{seconds * 1e3:>12.3f}" for op, (calls, seconds) in self.ops.items()
        )
        return "\n".join([f"{'op':<20}{'calls':>8}{'ms':>12}", *rows])
