"""From data to a trained model: a fine-tuned roberta-base in PyTorch, then relax, twice.

    python -m benchmarks.time_to_model DIRECTORY [--config=NAME] [--train=FILE] [--data_dir=DIR]

Both systems get the same splits, score dev after each epoch and test once, and store a model. relax
starts with an empty cache, and then trains another seed with that cache. DIRECTORY keeps the models
and the results of the completed runs, so an interrupted comparison resumes.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import torch

from benchmarks.fine_tuned import FineTunedPeer, train_and_evaluate
from benchmarks.timing import describe_processor, measure_command
from relax.config import load_settings
from relax.runtime.allocator import reuse_freed_memory
from relax.runtime.hardware import resolve_precision
from relax.training.corpus import DataSources, read_corpus


def train_peer(flags: argparse.Namespace) -> dict[str, Any]:
    """Fine-tunes the PyTorch peer, and returns its `seconds` and its `dev` and `test` metrics."""
    data_settings = load_settings(flags.config, {"data.train": flags.train}).data
    corpus = read_corpus(data_settings, DataSources(flags.data_dir))
    splits = {name: list(read_split()) for name, read_split in corpus.splits.items()}
    torch.manual_seed(0)
    dtype = resolve_precision("auto").dtype
    peer = FineTunedPeer.from_pretrained(
        flags.directory / "pytorch", flags.encoder, corpus.label_set.names, dtype
    )
    return train_and_evaluate(peer, splits, flags.epochs, seed=0)


def train_relax(flags: argparse.Namespace, seed: int, clear_cache: bool) -> dict[str, Any]:
    """Runs `relax train`, and returns its `seconds` with the contents of its metrics.json."""
    run_directory, cache_root = flags.directory / f"seed-{seed}", flags.directory / "cache"
    shutil.rmtree(run_directory, ignore_errors=True)
    if clear_cache:
        shutil.rmtree(cache_root, ignore_errors=True)
    arguments = ["train", f"--workdir={run_directory}", f"--config.seed={seed}"]
    for name in ("config", "train", "data_dir"):
        if value := getattr(flags, name):
            arguments.append(f"--{name}={value}")
    seconds = measure_command(arguments, cache_root).seconds
    return {"seconds": seconds, **json.loads((run_directory / "metrics.json").read_text())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--config", default="semeval_tuned")
    parser.add_argument("--train", default="", help="a file with train, dev and test splits")
    parser.add_argument("--data_dir", type=Path)
    parser.add_argument("--encoder", default="FacebookAI/roberta-base", help="the peer's encoder")
    parser.add_argument("--epochs", type=int, default=3, help="the peer's number of epochs")
    flags = parser.parse_args()

    reuse_freed_memory()
    results_path = flags.directory / "times.json"
    results = json.loads(results_path.read_text()) if results_path.exists() else {}
    runs = {
        "PyTorch": lambda: train_peer(flags),
        "relax, empty cache": lambda: train_relax(flags, seed=0, clear_cache=True),
        "relax, another seed": lambda: train_relax(flags, seed=1, clear_cache=False),
    }
    for name, train_model in runs.items():
        if name not in results:
            results[name] = train_model()
            results_path.write_text(json.dumps(results))
    print(f"{describe_processor()}, PyTorch {torch.__version__}\n")
    print("| | Minutes | Ratio | Dev | Test | Test micro F1 |\n" + "|---" * 6 + "|")
    for name, result in results.items():
        seconds, dev, test = result["seconds"], result["dev"], result["test"]
        print(
            f"| {name} | {seconds / 60:.1f} | {results['PyTorch']['seconds'] / seconds:.2f} "
            f"| {dev['macro_f1']:.2f} | {test['macro_f1']:.2f} | {test['micro_f1']:.2f} |"
        )


if __name__ == "__main__":
    main()
