"""Seconds for each feature through each interface, on few and many inputs, short and long.

    python -m benchmarks.features RUN FILE [--counts=1,1000,100000] [--only=PATTERN] [--limit=300]

FILE has labelled pairs that the model was not trained on. Its shortest and its longest tenth are
repeated, with a distinct suffix for each copy and the model's labels in rotation. A command's time
includes its start-up and any compilation that is not cached. Python and HTTP have the model loaded.
A count is skipped if extrapolation from the two before it exceeds --limit seconds. The last table,
"embedders and heads", has a row for each embedder and each head.
"""

import argparse
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import relax
from benchmarks import embedders_and_heads
from benchmarks.feature_cases import Case, build_command_job, list_cases
from benchmarks.timing import describe_processor, measure_seconds, run_server
from data_pipelines.reading import read_records
from data_pipelines.schema.records import Record


def repeat_records(records: Sequence[Record], count: int, labels: Sequence[str]) -> list[Record]:
    """Returns `count` records with distinct ids and texts, cycling `records` and `labels`."""
    rows = islice(zip(cycle(records), cycle(labels), strict=False), count)
    return [
        replace(record, id=index, text=f"{record.text} {index}", label=label)
        for index, (record, label) in enumerate(rows)
    ]


def measure_case(case: Case, inputs: Sequence[list[Record]], max_seconds: float) -> Iterator[str]:
    """Yields a table cell for each of `inputs`, which are in ascending order of size."""
    measurements: list[tuple[int, float]] = []
    for records in inputs:
        if len(measurements) > 1 and _extrapolate_seconds(measurements, len(records)) > max_seconds:
            yield "skipped"
            continue
        with tempfile.TemporaryDirectory() as directory:
            seconds = measure_seconds(case(records, Path(directory)))
        measurements.append((len(records), seconds))
        yield f"{seconds:.2f}"


def _extrapolate_seconds(measurements: Sequence[tuple[int, float]], count: int) -> float:
    (previous_count, previous_seconds), (last_count, last_seconds) = measurements[-2:]
    slope = (last_seconds - previous_seconds) / (last_count - previous_count)
    return last_seconds + slope * (count - last_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("file")
    parser.add_argument("--counts", default="1,1000,100000")
    parser.add_argument("--only", default="", help="a regular expression to find in a row's name")
    parser.add_argument("--limit", type=float, default=300)
    parser.add_argument(
        "--vectors", default=embedders_and_heads.DEFAULT_VECTORS, help="for the last table"
    )
    flags = parser.parse_args()

    counts = list(map(int, flags.counts.split(",")))
    model_directory = flags.run / "model"
    model = relax.load(model_directory)
    records = sorted(read_records(flags.file), key=lambda record: len(record.text))
    deciles = {"short": records[: len(records) // 10], "long": records[-len(records) // 10 :]}
    input_series = [
        [repeat_records(decile, count, model.labels) for count in counts]
        for decile in deciles.values()
    ]
    columns = [f"{count:,} {length}" for length in deciles for count in counts]
    print(f"{describe_processor()}\n")
    print(f"| Seconds | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    with ExitStack() as stack:
        get_port = cache(lambda: stack.enter_context(run_server(model_directory)).port)
        for name, case in list_cases(flags.run, model, get_port):
            if re.search(flags.only, name):
                cells = [
                    cell
                    for inputs in input_series
                    for cell in measure_case(case, inputs, flags.limit)
                ]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        report_path = Path(directory, "report.html")
        for command, options in (("report", [f"--output={report_path}"]), ("compare", [])):
            if re.search(flags.only, command):
                seconds = measure_seconds(build_command_job(command, flags.run, *options))
                print(f"\n`{command}` on the run: {seconds:.2f} s")
    if re.search(flags.only, "embedders and heads"):
        embedders_and_heads.print_table(flags.file, flags.vectors)


if __name__ == "__main__":
    main()
