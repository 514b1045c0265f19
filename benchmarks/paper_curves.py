"""Plot the validation scores of a paper recipe's rows against training time; see docs/results.md.

paper_curves.py OUT PLOT METRIC [METRIC ...]
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fairseq_dlsm.pipeline.running import LOG, read_records

TRUNK = "elbo"
"""The row that others may have branched off."""
START = "start"
"""A denoising run that the rows go on from, with a count of updates of their own."""


def clock(records: list[dict[str, float]], trunk: list[dict[str, float]]) -> tuple[np.ndarray, np.ndarray]:
    """Updates, and the minutes until each. They come from the logged rates, so a pause in the run does not count."""
    steps = [record for record in records if "ups" in record]
    steps = [record for record in trunk if "ups" in record and record["update"] < steps[0]["update"]] + steps
    updates = np.array([0, *(step["update"] for step in steps)])
    return updates, np.cumsum([0, *np.diff(updates) / [step["ups"] for step in steps]]) / 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("plot")
    parser.add_argument("metrics", nargs="+")
    args = parser.parse_args()
    rows = {done.parent.name: read_records(done.parent / LOG) for done in sorted(args.out.glob("*/done"))}
    figure = Figure((4.2 * len(args.metrics) + 1.2, 3.2), layout="constrained")
    panels = figure.subplots(1, len(args.metrics), squeeze=False)[0]
    trunk = [] if START in rows else rows[TRUNK]
    for name, records in rows.items():
        updates, minutes = clock(records, trunk)
        if not name.endswith(START) and (start := rows.get(f"{name}_{START}") or rows.get(START)):
            minutes += clock(start, [])[1][-1]
        valid = [record for record in records if record["split"] == "valid"]
        valid = [r for r in trunk if r["split"] == "valid" and r["update"] < valid[0]["update"]][-1:] + valid
        times = np.interp([record["update"] for record in valid], updates, minutes)
        for panel, metric in zip(panels, args.metrics, strict=True):
            panel.plot(times, [record.get(metric, 0) for record in valid], marker=".", label=name)
            panel.set(xlabel="minutes on one core", ylabel=f"valid {metric}")
        print(f"{name:10} {minutes[-1]:5.1f} minutes", {key: valid[-1].get(key) for key in ("elbo", *args.metrics)})
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(args.plot, dpi=110)


if __name__ == "__main__":
    main()
