"""Sentences a second for each embedder and each head, in training and in prediction.

`benchmarks.features` prints this table. Training is an epoch over cached vectors, and prediction
starts from the text. ELMo has its released size and random weights. Compilation is not timed.
"""

import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.elmo_files import RELEASED_OPTIONS, write_elmo
from benchmarks.jobs import JobBuilder
from benchmarks.timing import describe_processor, measure_second_call
from data_pipelines.reading import read_records
from data_pipelines.schema.records import Record
from relax.config import load_settings
from relax.runtime.allocator import reuse_freed_memory
from relax.runtime.compilation_cache import use_compilation_cache
from relax.runtime.hardware import resolve_precision
from relax.settings import Settings

DEFAULT_VECTORS = load_settings("sa_bilstm", {}).embedder.name


def list_variants(elmo_directory: Path, vectors: str) -> list[tuple[str, Settings]]:
    """Returns each row's name and settings. `vectors` is the `embedder.name` of word vectors."""
    key = "embedder.name"
    variants: list[tuple[str, str, dict[str, Any]]] = [
        ("ELMo", "semeval_paper", {key: str(elmo_directory)}),
        ("Word vectors", "sa_bilstm", {key: vectors}),
        ("Word vectors, tuned", "sa_bilstm", {key: vectors, "embedder.tune_vectors": True}),
        ("From scratch", "sa_bilstm", {key: "scratch"}),
        ("roberta-base", "sa_bilstm_best", {}),
        ("roberta-base", "semeval", {"head.name": "pooled"}),
        ("roberta-base, markers, 4 layers tuned", "rbert", {}),
        ("DistilBERT", "semeval", {key: "distilbert/distilbert-base-uncased"}),
        ("XLM-R base", "semeval", {key: "FacebookAI/xlm-roberta-base"}),
    ]
    return [
        (name, load_settings(config, overrides | {"batch_shapes": 2}))
        for name, config, overrides in variants
    ]


def print_row(name: str, settings: Settings, records: Sequence[Record]) -> None:
    """Prints the training and prediction rates of `settings` on `records`."""
    builder = JobBuilder(settings, records)
    training_job = builder.build_training_job(builder.build_embedded_examples(records))
    prediction_job = builder.build_prediction_job([records])
    training_rate = len(records) / measure_second_call(training_job)
    prediction_rate = len(records) / measure_second_call(prediction_job)
    print(
        f"| {name} | `{settings.head.name}` | {training_rate:,.0f} | {prediction_rate:,.0f} |",
        flush=True,
    )


def print_table(file: str, vectors: str, sentence_count: int = 160) -> None:
    """Prints a row for each variant, measured on the first `sentence_count` records of `file`."""
    reuse_freed_memory()
    records = list(islice(read_records(file), sentence_count))
    print(f"{describe_processor()}, {resolve_precision('auto').dtype}\n")
    print("| Embedder | Head | Train | Predict |\n" + "|---" * 4 + "|")
    with use_compilation_cache(), tempfile.TemporaryDirectory() as directory:
        elmo_directory = write_elmo(Path(directory), RELEASED_OPTIONS)
        for name, settings in list_variants(elmo_directory, vectors):
            print_row(name, settings, records)
