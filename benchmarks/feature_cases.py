"""The rows of `benchmarks.features`: each feature of relax, through each of its interfaces."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from itertools import batched
from pathlib import Path
from typing import Any

from benchmarks.exports import WRITERS, Writer, write_json_lines, write_lines
from benchmarks.timing import Job, measure_command
from data_pipelines.filesystem.cache_directory import (
    CACHE_SUBDIRECTORY,
    create_cache_directory,
    get_cache_root,
)
from data_pipelines.schema.records import Record
from relax.model import Model
from relax.serving.requests import MAX_INPUTS
from relax.settings import flatten_keys

# Takes the inputs and an empty directory, does the untimed set-up, and returns the job to time.
type Case = Callable[[list[Record], Path], Job]
type _Converter = Callable[[Record], object]

_DEV_SIZE = 100


def list_cases(
    run_directory: Path, model: Model, get_port: Callable[[], int]
) -> Iterator[tuple[str, Case]]:
    """Yields each row's name and case. `get_port` returns the port of a server for `model`."""
    model_directory = run_directory / "model"
    for format_name in WRITERS:
        yield f"convert {format_name}, command", _build_file_case(WRITERS[format_name], "convert")
    write_records = WRITERS["records"]
    yield "inspect, command", _build_file_case(write_records, "inspect")
    yield "score, command", _prepare_scoring
    prepare_training = partial(_prepare_training, run_directory, model.labels)
    yield "train, command", partial(prepare_training, is_cached=False)
    yield "train on cached vectors, command", partial(prepare_training, is_cached=True)
    yield "evaluate, command", _build_file_case(write_records, "evaluate", model_directory)
    yield "evaluate, Python", _build_python_case(model.evaluate, Record.to_json)
    for name, explain in (("predict", False), ("explain", True)):
        arguments = ["predict", model_directory, *(["--explain"] if explain else [])]
        predict = partial(model.predict, explain=explain)
        yield f"{name}, command", _build_file_case(write_records, *arguments)
        yield f"{name}, Python", _build_python_case(predict, Record.to_json)
        yield (
            f"{name}, HTTP",
            _build_http_case(get_port, "/predict", Record.to_json, explain=explain),
        )
    write_texts = partial(write_json_lines, _convert_to_text)
    yield "extract, command", _build_file_case(write_texts, "extract", model_directory)
    yield "extract, Python", _build_python_case(model.extract, _convert_to_text)
    yield "extract, HTTP", _build_http_case(get_port, "/extract", _convert_to_text)


def build_command_job(*arguments: object) -> Job:
    """Returns a job that runs `relax ARGUMENTS` with the user's cache."""
    return partial(measure_command, arguments, get_cache_root())


def _convert_to_text(record: Record) -> object:
    return {"text": record.text}


def _build_file_case(write_input: Writer, *arguments: object) -> Case:
    """Returns a case that runs `relax ARGUMENTS FILE`, where `write_input` writes FILE."""

    def prepare_command(records: list[Record], directory: Path) -> Job:
        write_input(directory / "input", records)
        return build_command_job(*arguments, directory / "input")

    return prepare_command


def _build_python_case(function: Callable[[Any], object], convert_record: _Converter) -> Case:
    return lambda records, _: partial(function, list(map(convert_record, records)))


def _build_http_case(
    get_port: Callable[[], int], route: str, convert_record: _Converter, **options: object
) -> Case:
    def post_inputs(port: int, inputs: list[object]) -> None:
        connection = HTTPConnection("127.0.0.1", port)
        for batch in batched(inputs, MAX_INPUTS, strict=False):
            body = json.dumps({"inputs": batch, **options})
            connection.request("POST", route, body, {"Content-Type": "application/json"})
            response = json.load(connection.getresponse())
            if "results" not in response:
                raise RuntimeError(f"POST {route} failed: {response}")

    return lambda records, _: partial(post_inputs, get_port(), list(map(convert_record, records)))


def _prepare_scoring(records: list[Record], directory: Path) -> Job:
    key_path = directory / "key"
    write_lines(lambda record: f"{record.id}\t{record.label}", key_path, records)
    return build_command_job("score", key_path, key_path)


def _prepare_training(
    run_directory: Path,
    labels: tuple[str, ...],
    records: list[Record],
    directory: Path,
    is_cached: bool,
) -> Job:
    """Returns a job that trains one epoch with the run's settings, and the first records as dev."""
    settings = flatten_keys(json.loads((run_directory / "config.json").read_text())["config"])
    settings |= {"epochs": 1, "report": False}
    if len(records) == 1:  # training needs two labels
        records = [replace(records[0], label=label) for label in labels[:2]]
    train_path, dev_path = directory / "train", directory / "dev"
    WRITERS["records"](train_path, records)
    # The suffix keeps these texts in train, which excludes every text that is also in dev.
    dev_records = [replace(record, text=f"{record.text} dev") for record in records[:_DEV_SIZE]]
    WRITERS["records"](dev_path, dev_records)
    arguments = ["train", f"--train={train_path}", f"--dev={dev_path}"]
    arguments += [
        f"--config.{key}={value}" for key, value in settings.items() if "data." not in key
    ]
    # The embedding cache starts empty, and the compilation cache is the user's.
    cache_root = directory / "cache"
    (cache_root / CACHE_SUBDIRECTORY).mkdir(parents=True)
    (cache_root / CACHE_SUBDIRECTORY / "compiled").symlink_to(create_cache_directory("compiled"))
    if is_cached:
        measure_command([*arguments, f"--workdir={directory / 'warm-up'}"], cache_root)
    return partial(measure_command, [*arguments, f"--workdir={directory / 'run'}"], cache_root)
