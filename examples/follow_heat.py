"""Follows heat_solver.f90 as it runs, and prints where the plate is hottest.

Usage: follow_heat.py [ADDRESS]. Only a few numbers of each frame leave the daemon.
"""

import sys

import tensoryard as ty


def main() -> None:
    with ty.connect(*sys.argv[1:], restart_timeout=60) as session:
        seen, version = 0, None
        while True:
            history = session.load("heat/history", after=version, timeout=60)
            version = history.version
            (name,) = session.list("heat/history")
            for frame in history[seen:]:
                seen += 1
                # Fortran's u(i, j) is frame[i - 1, j - 1].
                i, j = divmod(int(frame.argmax()), frame.shape[1])
                print(
                    f"frame {seen}: {frame[i, j]:.3f} {name.attrs['units']} at u({i + 1}, {j + 1})"
                )
            if seen == name.attrs["frames"]:
                return


if __name__ == "__main__":
    main()
