"""Plots answers a second against the number of processes, from the benchmark's JSON.

    pip install --requirement bench/requirements.txt
    gantry-bench --json > figures.json
    python bench/plot.py figures.json --output scaling.svg

The first panel is the example's model, and the second the chain. A curve whose keys are missing is left out.
"""

# mypy: disable-error-code="import-not-found"
import argparse
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator

# The background is transparent, so each colour must stand out from both white and near-black.
INK = "#777f89"
STYLES = {"Gantry": ("#2f81f7", "o"), "MPS": ("#c9690e", "s"), "Separate contexts": ("#2a9653", "^")}

Curve = dict[int, float]


@dataclass(frozen=True)
class Panel:
    title: str
    unit: str
    # For each entry of STYLES, the PREFIX of its keys, which are PREFIX_N_per_second.
    prefixes: tuple[str, str, str]

    def curves(self, figures: dict[str, Any]) -> dict[str, Curve]:
        """Gives each contender's rates by the number of processes, in rising order of that number."""
        curves = {}
        for label, prefix in zip(STYLES, self.prefixes, strict=True):
            matches = (re.fullmatch(rf"{prefix}_(\d+)_per_second", key) for key in figures)
            if points := sorted((int(match[1]), float(figures[match[0]])) for match in matches if match):
                curves[label] = dict(points)
        return curves


PANELS = (
    Panel("The example's model, one position a call", "Answers a second", ("pooled", "mps", "apart")),
    Panel("A chain of 48 small kernels", "Chains a second", ("crowd", "crowd_mps", "crowd_apart")),
)


def draw_panel(axes: Axes, panel: Panel, curves: dict[str, Curve]) -> None:
    for label, curve in curves.items():
        colour, marker = STYLES[label]
        axes.plot(list(curve), list(curve.values()), color=colour, marker=marker, markersize=4, label=label)
    counts = sorted({count for curve in curves.values() for count in curve})
    axes.set_xscale("log", base=2)
    axes.set_xticks(counts, [str(count) for count in counts])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_ylim(bottom=0)
    axes.set(title=panel.title, xlabel="Processes", ylabel=panel.unit)
    axes.grid(axis="y", color=INK, alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def plot(figures: dict[str, Any], output: Path) -> None:
    panels = [(panel, curves) for panel in PANELS if (curves := panel.curves(figures))]
    if not panels:
        raise ValueError("no key has the form pooled_N_per_second or crowd_N_per_second")
    matplotlib.rc("text", color=INK)
    matplotlib.rc("axes", edgecolor=INK, labelcolor=INK, titlesize=11)
    matplotlib.rc("xtick", color=INK)
    matplotlib.rc("ytick", color=INK)
    # Text stays text, which keeps the file small, and the salt makes its ids the same each time.
    matplotlib.rc("svg", fonttype="none", hashsalt="gantry")
    matplotlib.rcParams["font.sans-serif"] = ["DejaVu Sans"]

    figure = Figure(figsize=(max(6, 4.8 * len(panels)), 3.7), layout="constrained")
    lines: dict[str, Artist] = {}
    for index, (panel, curves) in enumerate(panels):
        axes = figure.add_subplot(1, len(panels), index + 1)
        draw_panel(axes, panel, curves)
        lines.update(zip(curves, axes.lines, strict=True))
    figure.legend(list(lines.values()), list(lines), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(output, transparent=True, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("json", type=Path, nargs="+", help="from gantry-bench --json; later files win")
    parser.add_argument("--output", type=Path, required=True, help="the SVG file to write")
    arguments = parser.parse_args()
    try:
        figures: dict[str, Any] = {}
        for path in arguments.json:
            figures.update(json.loads(path.read_text()))
        plot(figures, arguments.output)
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"plot.py: {error}")


if __name__ == "__main__":
    main()
