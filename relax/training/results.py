"""Writes and reads the predictions, metrics and model card of a run's best checkpoint."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from data_pipelines.filesystem.atomic_write import write_atomically
from data_pipelines.formats.answers import format_label_line
from relax.evaluation.alignment import AlignedPrediction, align_predictions, score_aligned
from relax.evaluation.row_matching import make_ids_unique
from relax.evaluation.scorer import Score
from relax.storage.json_files import write_json
from relax.storage.model_card import write_model_card
from relax.storage.model_directory import CONFIG
from relax.storage.run_directory import RunDirectory, read_label_lines
from relax.training.split import Split
from relax.training.validation import EvaluationResult

log = logging.getLogger(__name__)


def write_results(
    run: RunDirectory,
    results: Mapping[str, EvaluationResult],
    details: Mapping[str, Mapping[str, int]],
    render_card: Callable[[Any], str],
) -> None:
    """Writes each split's files, the model card, and last metrics.json, which marks completion.

    `details` has additional fields of metrics.json, by split. `render_card` takes its content.
    """
    for name, result in results.items():
        rows = result.predictions
        ids = _get_unique_ids(rows, name)
        group_indices: dict[int, int] = {}
        groups = [group_indices.setdefault(row.group, len(group_indices)) for row in rows]
        for path, values in (
            (run.get_key_path(f"{name}.groups"), map(str, groups)),
            (run.get_predictions_path(name), (str(row.predicted_label) for row in rows)),
            (run.get_key_path(name), (row.gold_label for row in rows)),
        ):
            write_lines(path, map(format_label_line, ids, values, strict=True))
    metrics = {name: result.score.report() for name, result in results.items()}
    for name, fields in details.items():
        metrics[name] |= fields
    write_model_card(run, render_card(metrics))
    write_json(run.metrics, metrics)


def _get_unique_ids(rows: Sequence[AlignedPrediction], split: str) -> list[str]:
    """Returns the ids with repeats numbered, since `relax score` matches rows by id."""
    ids = [str(row.id).strip() for row in rows]
    if repeat_count := len(ids) - len(set(ids)):
        log.warning(
            "Rows of the %s set that repeat an id: %d. The run's files append #2, #3 and so on.",
            *(split, repeat_count),
        )
    return make_ids_unique(ids)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Atomically writes `lines`, which must include their line endings, as UTF-8."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="replace") as file,
    ):
        file.writelines(lines)


def read_results(
    run: RunDirectory, splits: Mapping[str, Split], with_report: bool
) -> dict[str, Score] | None:
    """Returns a finished run's scores from its predictions, or None if a file is incomplete."""
    paths = [
        path for name in splits for path in (run.get_key_path(name), run.get_predictions_path(name))
    ]
    paths += [run.findings, run.report] * with_report
    paths += [run.metrics, run.model / CONFIG]
    if not all(path.exists() for path in paths):
        return None
    scores = {}
    for name, split in splits.items():
        rows = list(align_predictions((record, None) for record in split.iterate_records()))
        gold_labels = read_label_lines(run.get_key_path(name))
        predicted_labels = read_label_lines(run.get_predictions_path(name))
        if not len(rows) == len(gold_labels) == len(predicted_labels):
            return None
        scores[name] = score_aligned(
            row._replace(gold_label=gold, predicted_label=predicted)
            for row, gold, predicted in zip(rows, gold_labels, predicted_labels, strict=True)
        )
    return scores
