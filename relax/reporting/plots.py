"""The report's figures. A caller omits `axes`, and gets an inline SVG element."""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from data_pipelines.schema.labels import get_relation_name, normalize_label
from relax.evaluation.metrics import LabelPair

MAX_RELATIONS = 24  # in the confusion matrix
_MAX_NAME_LENGTH = 40
_BLUE, _ORANGE, _GRAY = "#2b6cb0", "#dd6b20", "#888888"
_STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "relax",
    "text.parse_math": False,  # a label may contain dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def _render_as_svg(draw: Callable[..., None]) -> Callable[..., str]:
    @wraps(draw)
    def render_svg(*arguments: Any) -> str:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure = Figure((4.6, 2.9), layout="constrained")
            draw(figure.subplots(), *arguments)
            empty_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(buffer := io.StringIO(), format="svg", metadata=empty_metadata)
        document = buffer.getvalue()
        return document[document.index("<svg") :]

    return render_svg


@_render_as_svg
def draw_learning_curve(axes: Axes, name: str, values: Sequence[float], best_index: int) -> None:
    """Plots a value for each epoch, and marks that of the selected checkpoint."""
    axes.plot(range(1, len(values) + 1), values, marker="o", markersize=4, color=_BLUE)
    best_point = best_index + 1, values[best_index]
    axes.plot(*best_point, "o", markersize=8, color=_ORANGE, label="Selected checkpoint")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Epoch", ylabel=name)
    axes.figure.legend(frameon=False, loc="outside upper right")


@_render_as_svg
def draw_f1_bars(axes: Axes, name: str, bins: Sequence[Mapping[str, Any]]) -> None:
    """Plots the micro F1 of each bin of findings.json's `by_length` or `by_distance`."""
    names = [f"{entry['words']}\n({entry['relations']:,})" for entry in bins]
    bars = axes.bar(names, [entry["micro_f1"] for entry in bins], color=_BLUE)
    axes.bar_label(bars, fmt="%.0f")
    axes.set(xlabel=f"{name} (relations)", ylabel="Micro F1", ylim=(0, 108))


@_render_as_svg
def draw_reliability_diagram(axes: Axes, bins: Mapping[str, Any]) -> None:
    """Plots accuracy against probability, from findings.json's `reliability`."""
    sizes = 12 + 300 * np.array(bins["counts"]) / sum(bins["counts"])
    axes.plot([0, 1], [0, 1], "--", color=_GRAY, linewidth=1)
    axes.scatter(bins["chances"], bins["accuracies"], sizes, color=_BLUE, clip_on=False)
    axes.set(xlabel="Predicted probability", ylabel="Accuracy", xlim=(0, 1), ylim=(0, 1))


def _truncate_name(name: str) -> str:
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    return f"{name[:_MAX_NAME_LENGTH]}\N{HORIZONTAL ELLIPSIS}"


def _count_confusions(
    label_pair_counts: Counter[LabelPair],
) -> tuple[list[str], list[str], NDArray[np.int_]]:
    """Returns the row names, the column names and the `[gold, predicted]` counts."""
    names: dict[str, str] = {}
    frequencies = Counter[str]()
    for pair, count in label_pair_counts.items():
        for label in map(str, pair):
            relation = normalize_label(label)[0]
            names.setdefault(relation, _truncate_name(get_relation_name(label)))
            frequencies[relation] += count
    # The null label normalizes to "", and is sorted last.
    relations = sorted(dict(frequencies.most_common(MAX_RELATIONS)), key=lambda r: (not r, r))
    row_names = [names[relation] for relation in relations]
    if len(frequencies) > len(relations):
        row_names.append("(remaining)")
    indices = dict.fromkeys(frequencies, len(relations)) | {r: i for i, r in enumerate(relations)}
    counts = np.zeros((len(row_names), len(row_names) + 1), int)
    for (gold_label, predicted_label), count in label_pair_counts.items():
        gold, predicted = normalize_label(gold_label), normalize_label(str(predicted_label))
        is_reversed = gold[0] == predicted[0] and gold != predicted
        counts[indices[gold[0]], -1 if is_reversed else indices[predicted[0]]] += count
    column_names = [*row_names, "(reversed)"] if counts[:, -1].any() else row_names
    return row_names, column_names, counts[:, : len(column_names)]


@_render_as_svg
def draw_confusion_matrix(axes: Axes, label_pair_counts: Counter[LabelPair]) -> None:
    """Plots counts by relation. A correct relation in the wrong direction has a separate column."""
    row_names, column_names, counts = _count_confusions(label_pair_counts)
    row_count, column_count = counts.shape
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    axes.pcolormesh(fractions, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        color = "white" if fractions[row, column] > 0.55 else "black"
        center = column + 0.5, row + 0.5
        axes.text(*center, str(counts[row, column]), ha="center", va="center", color=color)
    axes.set_xticks(np.arange(column_count) + 0.5, column_names, rotation=40, ha="right")
    axes.set_yticks(np.arange(row_count) + 0.5, row_names)
    axes.set(xlabel="Predicted", ylabel="True", ylim=(row_count, 0))
    margin = 0.075 * max(map(len, column_names))
    size = 1.5 + margin + 0.45 * column_count, 1.3 + 0.7 * margin + 0.3 * row_count
    axes.figure.set(size_inches=size)
