"""The plots of the docs, in one style."""

import statistics
from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from common import ROOT

plt.rcParams.update(
    {
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.prop_cycle": plt.cycler(color=["#2e7d4f", "#c8641e", "#4b6fb5", "#777777"]),
        "font.size": 9,
        "legend.frameon": False,
        # Without these two, the file would change on every run.
        "svg.fonttype": "none",
        "svg.hashsalt": "hedgerow",
    }
)

# For each place along the horizontal axis, the values of several runs.
Line = Mapping[int, Sequence[float]]


def save(figure: Figure, name: str) -> None:
    figure.savefig(ROOT / "docs/images" / f"{name}.svg", metadata={"Date": None})
    print(f"Wrote docs/images/{name}.svg\n")


def plot_lines(name: str, panels: Mapping[str, Mapping[str, Line]], across: str, up: str) -> None:
    """A panel for each data set. A line is the mean of the runs, and its band their range."""
    figure, axes = plt.subplots(1, len(panels), figsize=(2.5 * len(panels), 2.6), layout="constrained")
    for panel, (title, lines) in zip(axes, panels.items(), strict=True):
        for label, line in lines.items():
            panel.plot(list(line), list(map(statistics.mean, line.values())), label=label)
            panel.fill_between(list(line), *(list(map(end, line.values())) for end in (min, max)), alpha=0.15)
        panel.set(title=title, xlabel=across)
        panel.locator_params(axis="x", integer=True)
    axes[0].set(ylabel=up)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    save(figure, name)
