"""Draws docs/benchmarks.svg from the tables of step times in docs/benchmarks.md."""

from itertools import takewhile
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

PAGE = Path(__file__).resolve().parent.parent / "docs" / "benchmarks.md"
COLOURS = {"compiled": "#bdbdbd", "exact": "#9ecae1", "on": "#2171b5"}


def table_under(heading: str) -> list[dict[str, str]]:
    section = PAGE.read_text().split(f"## {heading}\n")[1]
    lines = takewhile(bool, section[section.index("\n|") + 1 :].splitlines())
    header, _, *rows = ([cell.strip(" †") for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def draw(axes: Axes, heading: str) -> None:
    """Bars grow from stock's speed, so that a loss hangs below the line."""
    rows = table_under(heading)
    width = 0.8 / len(COLOURS)
    for place, column in enumerate(COLOURS):
        speedups = [float(row["stock"]) / float(row[column]) for row in rows]
        centres = [job - 0.4 + (place + 0.5) * width for job in range(len(rows))]
        gains = [speedup - 1 for speedup in speedups]
        bars = axes.bar(centres, gains, width, bottom=1, color=COLOURS[column], label=column)
        axes.bar_label(bars, [f"{speedup:.2f}" for speedup in speedups], padding=2, fontsize=6)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(rows)), [row["Job"] for row in rows], fontsize=8)
    axes.set(title=heading, ylabel="Speed-up over stock", yscale="log")
    axes.set_yticks([], minor=True)
    axes.yaxis.set_major_locator(LogLocator(2))
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.use_sticky_edges = False
    axes.margins(y=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=len(COLOURS))


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "shunt"})
    figure, (top, bottom) = plt.subplots(2, figsize=(12, 8), layout="constrained")
    draw(top, "Field jobs")
    draw(bottom, "Nine training jobs")
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None})


if __name__ == "__main__":
    main()
