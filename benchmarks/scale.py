"""Time and peak memory of `train` and `predict` as the data grows tenfold.

    python -m benchmarks.scale [--sentences=100000]

The sentences are the demo set's hundred shortest, made distinct by a numeric suffix. The model is
tiny, so that the data pipeline dominates. Each size starts with an empty cache.
"""

import argparse
import json
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.timing import ROOT, CommandUsage, measure_command
from data_pipelines.reading import read_records

_TINY_OVERRIDES = {
    "embedder.name": ROOT / "tests" / "fixtures" / "bert",
    "head.lstm_width": 8,
    "head.position_width": 4,
    "head.filter_width": 4,
    "head.key_word_filters": 4,
    "batch_size": 256,
    "batch_shapes": 1,
    "epochs": 1,
}


def write_sentences(path: Path, sentence_count: int) -> None:
    """Streams `sentence_count` distinct records to `path`, as JSON lines."""
    records = read_records(ROOT / "data_pipelines" / "datasets" / "demo_sentences.txt")
    shortest = sorted(records, key=lambda record: len(record.text))[:100]
    with path.open("w", encoding="utf-8") as file:
        for index, record in enumerate(islice(cycle(shortest), sentence_count)):
            fields = record.to_json() | {"id": index, "text": f"{record.text} {index:07}"}
            file.write(json.dumps(fields) + "\n")


def measure_commands(sentence_count: int) -> dict[str, CommandUsage]:
    """Returns the resource usage of `train` and `predict` on `sentence_count` sentences."""
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory, "data.jsonl")
        cache_root, run_directory = Path(directory, "cache"), Path(directory, "run")
        write_sentences(data_path, sentence_count)
        train_arguments = ["train", f"--train={data_path}", f"--workdir={run_directory}"]
        train_arguments += [f"--config.{key}={value}" for key, value in _TINY_OVERRIDES.items()]
        return {
            "train": measure_command(train_arguments, cache_root),
            "predict": measure_command(["predict", run_directory / "model", data_path], cache_root),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=100_000, help="the smaller size")
    small_count = parser.parse_args().sentences
    large_count = 10 * small_count
    small_usages, large_usages = measure_commands(small_count), measure_commands(large_count)
    print(f"| Command | {small_count:,} sentences | {large_count:,} | Time ratio | Memory ratio |")
    print("|---" * 5 + "|")
    for command, small in small_usages.items():
        large = large_usages[command]
        cells = [
            f"{usage.seconds:.0f} s, {usage.peak_gigabytes:.2f} GB" for usage in (small, large)
        ]
        cells.append(f"{large.seconds / small.seconds:.2f}")
        cells.append(f"{large.peak_gigabytes / small.peak_gigabytes:.2f}")
        print(f"| {command} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
