"""Renders a self-contained HTML report from the files of a finished run."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2

from data_pipelines.errors import UserError
from data_pipelines.filesystem.atomic_write import write_atomically
from data_pipelines.schema.labels import (
    BACKWARD,
    get_relation_name,
    have_direction,
    normalize_label,
    unescape_label,
)
from relax.evaluation.scorer import score_rows
from relax.inference.explanation import Explanation, Word
from relax.reporting import plots
from relax.reporting.card import METRIC_NAMES, get_dataset_name
from relax.reporting.policy import add_content_security_policy
from relax.settings import Settings, parse_settings
from relax.storage.json_files import read_versioned_json
from relax.storage.remote import open_local_copy
from relax.storage.run_directory import RunDirectory, read_label_lines
from relax.storage.training_progress import read_latest_progress

type EntityRanges = Mapping[str, Sequence[int]]  # "e1" and "e2": word indices, end exclusive


def create_report(run_uri: str, output: str | None) -> Path:
    """Writes the report of the run at `run_uri`, and returns its path.

    `output` defaults to report.html in the run directory, or for a bucket in the current one.

    Raises:
        UserError: the run is unfinished or corrupt, or `output` is a file other than a report.
    """
    with open_local_copy(run_uri) as directory:
        run = RunDirectory(directory)
        if not run.metrics.is_file():
            message = f"{run_uri} is not a finished run: it has no metrics.json."
            if nested := min(directory.glob("*/metrics.json"), default=None):
                message += f" Pass one of the runs inside it, such as {nested.parent.name}."
            raise UserError(message)
        is_local = directory == Path(run_uri).expanduser()
        path = Path(output) if output else run.report if is_local else Path(run.report.name)
        _validate_output_path(path)
        write_report(run, path)
    return path


def _validate_output_path(path: Path) -> None:
    """Raises `UserError` unless `path` is new, an empty file or an earlier report."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as stream:
            if not (header := stream.read(4096)) or b"<title>relax report:" in header:
                return
    raise UserError(f"{path} exists and is not a relax report. Use another --output.")


def write_report(run: RunDirectory, path: Path) -> None:
    """Writes the report of `run` to `path`. Raises `UserError` if its results are corrupt."""
    try:
        context = _build_template_context(run)
    except (ValueError, KeyError) as error:
        raise UserError(f"The results in {run.path} are corrupt: {error}") from error
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    options: Any = {"trim_blocks": True, "lstrip_blocks": True, "undefined": jinja2.StrictUndefined}
    template = jinja2.Template(add_content_security_policy(source), autoescape=True, **options)
    with write_atomically(path) as temporary_path:
        page = template.render(context, plots=plots, metric_names=METRIC_NAMES)
        temporary_path.write_text(page, "utf-8", errors="replace")


def _build_template_context(run: RunDirectory) -> dict[str, Any]:
    metrics = json.loads(run.metrics.read_bytes())
    split = "test" if "test" in metrics else "dev"
    label_pair_counts = _count_label_pairs(run, split)
    findings = json.loads(run.findings.read_bytes()) if run.findings.exists() else None
    errors = list(map(_prepare_error, findings["errors"])) if findings else []
    manifest = read_versioned_json(run.config)
    progress = read_latest_progress(run.checkpoints)
    train_file_name = Path(manifest["config"]["data"]["train"]).name
    return {
        "config": parse_settings(Settings, manifest["config"]),
        "data_name": get_dataset_name(manifest) or train_file_name or "Your data",
        "split": split,
        "metrics": metrics[split],
        "score": score_rows(label_pair_counts.elements()),
        "label_pair_counts": label_pair_counts,
        "error_count": sum(
            count
            for (gold_label, predicted_label), count in label_pair_counts.items()
            if normalize_label(gold_label) != normalize_label(predicted_label)
        ),
        "epochs": progress.epochs,
        "best_epoch_index": progress.epochs.index(progress.best_epoch) if progress.epochs else None,
        "findings": findings,
        "errors": errors,
        "relations": sorted({name for error in errors for name in error["relations"]}),
        "has_direction_suffixes": have_direction(chain.from_iterable(label_pair_counts)),
    }


def _count_label_pairs(run: RunDirectory, split: str) -> Counter[tuple[str, str]]:
    """Counts each gold and predicted label pair. Runs of earlier releases have no key file."""
    if not run.get_key_path(split).exists():
        return Counter()
    gold_labels = read_label_lines(run.get_key_path(split))
    predicted_labels = read_label_lines(run.get_predictions_path(split))
    return Counter(zip(gold_labels, predicted_labels, strict=True))


def _prepare_error(error: Mapping[str, Any]) -> dict[str, Any]:
    """Returns an error of findings.json with the fields that the template adds to it."""
    explanation = Explanation.from_json(error["explanation"])
    entities = error.get("entities", {})
    labels = error["truth"], error["answer"]
    return {
        **error,
        "sentence_html": _insert_entity_tags(explanation, entities).to_html(),
        "gold_label": unescape_label(labels[0]),
        "predicted_label": unescape_label(labels[1]),
        "relations": [get_relation_name(label) for label in labels],
        "arguments": [_get_arguments(label, explanation, entities) for label in labels],
    }


def _insert_entity_tags(explanation: Explanation, entities: EntityRanges) -> Explanation:
    """Returns `explanation` with unshaded `<e1>` and `<e2>` tags around the entities."""
    outermost_first = sorted(entities.items(), key=lambda item: (item[1][0], -item[1][1]))
    words: list[Word] = []
    for index, word in enumerate(explanation.words):
        opening = [f"<{name}>" for name, (start, _) in outermost_first if start == index]
        closing = [f"</{name}>" for name, (_, end) in outermost_first[::-1] if end == index + 1]
        words += [Word(tag, False, 0.0) for tag in opening]
        words += [word, *(Word(tag, False, 0.0) for tag in closing)]
    return replace(explanation, words=tuple(words))


def _get_arguments(label: str, explanation: Explanation, entities: EntityRanges) -> list[str]:
    """Returns the subject and object texts, or `[]` without a direction suffix or `entities`."""
    suffix = normalize_label(label)[1]
    if not (suffix and entities):
        return []
    return [
        " ".join(word.text for word in explanation.words[slice(*entities[name])])
        for name in (("e2", "e1") if suffix == BACKWARD else ("e1", "e2"))
    ]
