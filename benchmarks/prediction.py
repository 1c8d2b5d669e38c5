"""Prediction, from text to labels: relax's models beside a fine-tuned transformer.

    python -m benchmarks.prediction FILE MODEL... [--peer=DIRECTORY] [--untrained=ENCODER,...]

DIRECTORY is the `pytorch` directory that `benchmarks.time_to_model` writes. An untrained peer is
timed, but not scored. Each peer runs in PyTorch, eager and compiled, and on a CPU in ONNX Runtime
with int8 weights. After a warm-up on a tenth of the pairs, the systems alternate, and the median
round is reported. If FILE annotates full texts, all get the first model's candidate pairs.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import relax
from benchmarks.exports import WRITERS
from benchmarks.fine_tuned import DEVICE, FineTunedPeer, LabelPredictor, compute_metrics
from benchmarks.onnx_export import export_quantized
from benchmarks.plot import Point, write_plot
from benchmarks.quantized import QuantizedPeer
from benchmarks.timing import ROOT, describe_processor, measure_median_seconds
from data_pipelines.reading import ReadOptions, RecordReader
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.records import Record
from relax.inference.candidates import filter_candidate_pairs
from relax.model import Model
from relax.runtime.allocator import reuse_freed_memory
from relax.runtime.hardware import resolve_precision

_LATENCY_SAMPLE_SIZE = 40
_LATENCY_ROUND_COUNT = 5


class System(NamedTuple):
    name: str
    predict_labels: LabelPredictor
    command: Sequence[object] = ()  # Python's arguments, without the input file; empty if none
    is_trained: bool = True
    is_relax: bool = False


class Result(NamedTuple):
    system: System
    metrics: dict[str, float] | None  # None for an untrained system
    pairs_per_second: float
    latency_seconds: float  # for one pair
    command_seconds: float


def build_relax_system(directory: Path, model: Model) -> System:
    """Returns `model` as a system, named after its directory or its run."""

    def predict_labels(records: Sequence[Record]) -> list[str]:
        return [prediction.label for prediction in model.predict(records)]

    name = directory.parent.name if directory.name == "model" else directory.name
    return System(name, predict_labels, ("main.py", "predict", directory), is_relax=True)


def build_peer_systems(name: str, peer: FineTunedPeer, is_trained: bool) -> Iterator[System]:
    """Yields `peer` in each runtime that `DEVICE` supports."""
    yield System(f"{name}, PyTorch", peer.build_predictor(), (), is_trained)
    yield System(
        f"{name}, PyTorch compiled", peer.build_predictor(is_compiled=True), (), is_trained
    )
    if DEVICE == "cpu":
        export_quantized(peer)
        predict_labels = QuantizedPeer(peer.directory).predict_labels
        command = ("-m", "benchmarks.quantized", peer.directory)
        yield System(f"{name}, ONNX Runtime int8", predict_labels, command, is_trained)


def read_candidate_pairs(file: str, split: str, label_set: LabelSet) -> list[Record]:
    """Returns the records of `file` that a model with `label_set` is scored on."""
    reader = RecordReader(file, ReadOptions(split=split), label_set.rule.max_sentence_span)
    items = filter_candidate_pairs(reader, label_set, for_scoring=True)
    return [item for item in items if isinstance(item, Record)]


def measure_systems(
    systems: Sequence[System], records: list[Record], round_count: int, temporary_directory: Path
) -> list[Result]:
    """Returns the accuracy and the speed of each system on `records`."""
    input_path = temporary_directory / "one_pair.jsonl"
    WRITERS["records"](input_path, records[:1])
    sample = records[:_LATENCY_SAMPLE_SIZE]
    predicted_labels: dict[System, list[str]] = {}

    def predict_all(system: System) -> None:
        predicted_labels[system] = system.predict_labels(records)

    def predict_individually(system: System) -> None:
        for record in sample:
            system.predict_labels([record])

    def run_command(system: System) -> None:
        if system.command:
            command = [sys.executable, *map(str, system.command), str(input_path)]
            subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)

    # Every tenth record by length, from the longest, so that each shape is compiled.
    warm_up_records = sorted(records, key=lambda record: -len(record.text))[::10]
    for system in systems:
        system.predict_labels(warm_up_records)
    durations = [
        measure_median_seconds([partial(job, system) for system in systems], count)
        for job, count in (
            (predict_all, round_count),
            (predict_individually, _LATENCY_ROUND_COUNT),
            (run_command, _LATENCY_ROUND_COUNT),
        )
    ]
    return [
        Result(
            system,
            compute_metrics(records, predicted_labels[system]) if system.is_trained else None,
            len(records) / total_seconds,
            sample_seconds / len(sample),
            command_seconds,
        )
        for system, total_seconds, sample_seconds, command_seconds in zip(
            systems, *durations, strict=True
        )
    ]


def print_results(results: Sequence[Result]) -> None:
    """Prints a Markdown table with a row for each result."""
    print("| | Macro F1 | Micro F1 | Pairs a second | One pair, ms | Cold command, s |")
    print("|---" * 6 + "|")
    for system, metrics, pairs_per_second, latency_seconds, command_seconds in results:
        cells = [
            system.name,
            *(f"{metrics[key]:.2f}" if metrics else "" for key in ("macro_f1", "micro_f1")),
            f"{pairs_per_second:.1f}",
            f"{1000 * latency_seconds:.1f}",
            f"{command_seconds:.2f}" if system.command else "",
        ]
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("models", nargs="+", type=Path, help="model directories")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--untrained", type=lambda text: text.split(","), default=[])
    parser.add_argument("--split", default="")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plot", type=Path, help="an SVG file of F1 against speed")
    flags = parser.parse_args()

    reuse_freed_memory()
    dtype = resolve_precision("auto").dtype
    models = {directory.resolve(): relax.load(directory) for directory in flags.models}
    systems = [build_relax_system(directory, model) for directory, model in models.items()]
    label_set = next(iter(models.values())).predictor.label_set
    records = read_candidate_pairs(flags.file, flags.split, label_set)
    with tempfile.TemporaryDirectory() as temporary_directory:
        if flags.peer:
            peer = FineTunedPeer.from_directory(flags.peer.resolve(), dtype)
            systems += build_peer_systems("Fine-tuned", peer, is_trained=True)
        for index, encoder_name in enumerate(flags.untrained):
            directory = Path(temporary_directory, str(index))
            peer = FineTunedPeer.from_pretrained(directory, encoder_name, label_set.names, dtype)
            systems += build_peer_systems(encoder_name, peer, is_trained=False)
        print(f"{len(records):,} pairs, {describe_processor()}, {dtype}\n")
        results = measure_systems(systems, records, flags.rounds, Path(temporary_directory))
    print_results(results)
    if flags.plot:
        points = [
            Point(system.name, pairs_per_second, metrics["macro_f1"], system.is_relax)
            for system, metrics, pairs_per_second, *_ in results
            if metrics
        ]
        write_plot(points, flags.plot)


if __name__ == "__main__":
    main()
