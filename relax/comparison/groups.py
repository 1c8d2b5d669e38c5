"""Reads finished runs, and groups those that differ only in their seed."""

import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.filesystem.hashing import hash_values
from relax.settings import DATA_LOCATION_KEYS, Settings, flatten_keys
from relax.storage.json_files import read_versioned_json
from relax.storage.remote import open_local_copy
from relax.storage.run_directory import RunDirectory, read_label_lines

log = logging.getLogger(__name__)

# Settings that do not distinguish groups. The encoder and the data are compared by checksum.
_IGNORED_KEYS = {
    "seed",
    "checkpoint_seconds",
    "report",
    "embedder.name",
    "embedder.revision",
    *DATA_LOCATION_KEYS,
}


@dataclass(frozen=True)
class RunResult:
    """The stored results of one run. The last four fields are by split."""

    path: str
    seed: int
    embedder: str
    properties: dict[str, Any]  # everything that affects the result, except the seed
    metrics: dict[str, dict[str, float]]
    predicted_labels: dict[str, list[str]]
    gold_labels: dict[str, list[str]]  # empty for a run without keys/
    group_keys: dict[str, list[str]]  # equal for the rows of one document


@dataclass(frozen=True)
class RunGroup:
    """Runs that differ only in their seed."""

    name: str
    differences: dict[str, Any]  # from the first group
    runs: list[RunResult]


def read_groups(uris: Sequence[str]) -> list[RunGroup]:
    """Returns the groups in order of first occurrence.

    Each of `uris` is a run directory, or a directory of `seed-N` runs.

    Raises:
        UserError: a URI is neither, or a run is unfinished or corrupt.
    """
    runs_by_digest: dict[str, dict[int, RunResult]] = {}
    for run in (run for uri in uris for run in _read_runs(uri)):
        runs_by_seed = runs_by_digest.setdefault(hash_values(run.properties), {})
        if (first := runs_by_seed.setdefault(run.seed, run)) is not run:
            log.warning("%s is the same run as %s, and is skipped.", run.path, first.path)
    groups = [sorted(runs.values(), key=lambda run: run.seed) for runs in runs_by_digest.values()]
    names = [Path(re.sub(r"/seed-\d+$", "", runs[0].path)).resolve().name for runs in groups]
    return [
        RunGroup(
            name=name if names.count(name) == 1 else runs[0].path,
            differences=_find_differences(groups[0][0], runs[0]),
            runs=runs,
        )
        for name, runs in zip(names, groups, strict=True)
    ]


def _find_differences(baseline: RunResult, run: RunResult) -> dict[str, Any]:
    differences = {
        key: value for key, value in run.properties.items() if baseline.properties[key] != value
    }
    if "embedder" in differences:
        differences["embedder"] = run.embedder  # its name, in place of its checksum
    return differences


def _read_runs(uri: str) -> Iterator[RunResult]:
    uri = uri.rstrip("/") or "/"
    with open_local_copy(uri) as directory:
        seed_directories = sorted(directory.glob("seed-*[0-9]"))
        if not seed_directories or RunDirectory(directory).config.exists():
            yield _read_run(uri, RunDirectory(directory))
        for seed_directory in seed_directories:
            yield _read_run(f"{uri}/{seed_directory.name}", RunDirectory(seed_directory))


def _read_run(uri: str, run: RunDirectory) -> RunResult:
    if not run.config.is_file() or "config" not in (manifest := read_versioned_json(run.config)):
        raise UserError(f"{uri} is neither a run directory nor a directory of seed-N runs.")
    if not run.metrics.is_file():
        raise UserError(f"The run in {uri} is not finished. Repeat its train command to resume it.")
    try:
        metrics = json.loads(run.metrics.read_bytes())
        predicted_labels = {
            split: read_label_lines(run.get_predictions_path(split)) for split in metrics
        }
        gold_labels = _read_existing({split: run.get_key_path(split) for split in metrics})
        group_keys = _read_existing(
            {split: run.get_key_path(f"{split}.groups") for split in metrics}
        )
        for split, lines in (*predicted_labels.items(), *gold_labels.items(), *group_keys.items()):
            if len(lines) != (expected := metrics[split]["count"]):
                raise ValueError(f"expected {expected} {split} rows, got {len(lines)}")
        settings = flatten_keys(asdict(Settings())) | flatten_keys(manifest["config"])
        properties = _collect_properties(settings, manifest)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"The results in {uri} are corrupt: {error}.") from error
    return RunResult(
        path=uri,
        seed=settings["seed"],
        embedder=settings["embedder.name"],
        properties=properties,
        metrics=metrics,
        predicted_labels=predicted_labels,
        gold_labels=gold_labels,
        group_keys=group_keys,
    )


def _read_existing(paths: Mapping[str, Path]) -> dict[str, list[str]]:
    return {split: read_label_lines(path) for split, path in paths.items() if path.exists()}


def _collect_properties(settings: Mapping[str, Any], manifest: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **{key: value for key, value in settings.items() if key not in _IGNORED_KEYS},
        "precision": manifest["hardware"]["precision"],
        "embedder": manifest["encoder_weights"],
        "init_from": (manifest["init_from_weights"] or "none")[:8],
        "data": hash_values(manifest["data_checksums"])[:8],
        "source": manifest["source_hash"][:8],
    }
