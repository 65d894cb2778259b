"""The least time that some work could take on this machine."""

import json
import subprocess
from dataclasses import dataclass


@dataclass(frozen=True)
class Demand:
    """What a job cannot do without. An operation on float64 counts as two."""

    read: float = 0
    written: float = 0
    operations: float = 0


@dataclass(frozen=True)
class Limits:
    """Each is a rate, per second."""

    read: float
    copy: float
    operations: float

    @classmethod
    def measure(cls) -> "Limits":
        return cls(**json.loads(subprocess.check_output(["machine_limits"])))

    def floor(self, demand: Demand) -> tuple[float, str]:
        """The seconds that the tighter limit allows, and its name."""
        bandwidth = max(self.read, 2 * self.copy)
        memory = max(demand.read / self.read, (demand.read + demand.written) / bandwidth)
        return max((memory, "memory"), (demand.operations / self.operations, "arithmetic"))
