"""Plots the speed-up of each case, from the file that cudnn.py writes with --json."""

import argparse
import itertools
import json
from pathlib import Path

from matplotlib import pyplot, ticker

_COLOURS = {"fwd": "#0072b2", "bwd_data": "#e69f00", "bwd_weights": "#009e73"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text())
    figure, axes = pyplot.subplots(figsize=(9, 4), layout="constrained")
    groups: list[str] = []
    for group, cases in itertools.groupby(results, lambda it: it["case"]["group"]):
        for case in cases:
            direction = case["case"]["record"]["direction"]
            row = len(groups) + 0.2 * (list(_COLOURS).index(direction) - 1)
            speedup = case["theirs_us"] / case["ours_us"]
            axes.plot(speedup, row, "o", color=_COLOURS[direction], alpha=0.6, markersize=5)
        groups.append(group)
    for direction, colour in _COLOURS.items():
        axes.plot([], [], "o", color=colour, label=direction)
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(ticker.ScalarFormatter())
    axes.set_xlabel("cuDNN's time over ours")
    axes.set_yticks(range(len(groups)), groups)
    axes.invert_yaxis()
    axes.legend(frameon=False)
    figure.savefig(arguments.picture, dpi=100)


if __name__ == "__main__":
    main()
