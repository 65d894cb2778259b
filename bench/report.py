"""Rows as a Markdown table and as a chart."""

from collections.abc import Sequence
from pathlib import Path

from timing import Row


def _duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.{2 if seconds < 1e-5 else 0}f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def _missed(row: Row) -> bool:
    return row.ratio < row.target


def _share_of_limit(row: Row) -> str:
    """The limit is measured too, so a row that beats it shows only that the measure was low."""
    if not row.limit:
        return ""
    if row.floor_seconds >= row.seconds:
        return f"at the limit of {row.limit}"
    return f"{row.floor_seconds / row.seconds:.0%} of {row.limit}"


def _cells(row: Row) -> tuple[str, ...]:
    target = f"{row.target:.3g}{', **missed**' if _missed(row) else ''}" if row.target else ""
    return (
        row.work,
        _duration(row.seconds),
        row.peer,
        _duration(row.peer_seconds),
        f"{row.ratio:.2f}",
        target,
        _share_of_limit(row),
        row.note,
    )


def table(rows: Sequence[Row]) -> str:
    """Leaves out the columns that no row fills."""
    head = ("Work", "Time", "Peer", "Peer's time", "Ratio", "Target", "Share of the limit", "Note")
    rule = ("---", "--:", "---", "--:", "--:", "--:", "---", "---")
    columns = [
        column for column in zip(head, rule, *map(_cells, rows), strict=True) if any(column[2:])
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def draw(rows: Sequence[Row], path: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    matplotlib.rcParams.update(
        {"svg.fonttype": "none", "svg.hashsalt": "tensoryard", "font.size": 9}
    )
    from matplotlib import pyplot, ticker

    figure, axes = pyplot.subplots(figsize=(9, 0.9 + 0.27 * len(rows)), layout="constrained")
    places = range(len(rows))
    colours = ["#c8553d" if _missed(row) else "#2a6f97" for row in rows]
    axes.barh(places, [row.ratio - 1 for row in rows], left=1, color=colours)
    for place, row in enumerate(rows):
        axes.text(1.08 * max(1, row.ratio, row.target), place, f"{row.ratio:.2f}", va="center")
    aimed = [place for place in places if rows[place].target]
    axes.plot([rows[place].target for place in aimed], aimed, "k|", markersize=13, label="target")
    axes.set_yticks(places, [f"{row.work} / {row.peer}" for row in rows])
    axes.set(xscale="log", xlabel="the peer's time over ours", ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlim(
        min(0.5, *(row.ratio / 1.6 for row in rows)), 1.8 * max(row.ratio for row in rows)
    )
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(
        path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None
    )
