"""Sentences a second, relax beside PyTorch, for the same encoder and head on the same CPU.

    python -m benchmarks.throughput FILE [--encoder=NAME] [--tuned_layers=N]

FILE holds labelled sentences. The two implementations alternate, and the median round is reported.
Both get the same tokenizer, allocator settings and precision. The heads have random weights.
"""

import argparse
from dataclasses import replace
from itertools import batched, islice

import jax
import numpy as np
import torch

from benchmarks.accelerator import measure_peak_flops
from benchmarks.jobs import JobBuilder
from benchmarks.timing import COMPARISON_HEADER, compare_jobs, describe_processor, measure_seconds
from benchmarks.torch_peer import TorchPeer
from data_pipelines.reading import read_records
from data_pipelines.schema.records import Record
from relax.embedders.transformer.embedder import TransformerEmbedder
from relax.runtime.allocator import reuse_freed_memory
from relax.runtime.hardware import resolve_precision
from relax.settings import Settings

_SAMPLE_SIZE = 32  # the sentences that are predicted one at a time, and whose vectors are compared


class Comparison:
    """Both implementations of one network. Methods use the first `sentence_count` of `records`."""

    def __init__(self, settings: Settings, records: list[Record], round_count: int) -> None:
        self._records, self._round_count = records, round_count
        self._builder = JobBuilder(settings, records)
        assert isinstance(self._builder.embedder, TransformerEmbedder)
        self._embedder: TransformerEmbedder = self._builder.embedder
        label_count = len(self._builder.label_set.names)
        self._peer = TorchPeer(self._embedder.directory, settings, label_count)

    def compare_prediction(self, name: str, sentence_count: int, batch_size: int) -> None:
        """Prints the row `name` for prediction with `batch_size` records a call."""
        batches = list(batched(self._records[:sentence_count], batch_size, strict=False))

        def predict_with_torch() -> None:
            for records in batches:
                self._peer.predict_labels(self._builder.build_examples(records))

        relax_job = self._builder.build_prediction_job(batches)
        compare_jobs(name, sentence_count, relax_job, predict_with_torch, self._round_count)

    def compare_training(self, name: str, sentence_count: int) -> None:
        """Prints the row `name` for one epoch of training."""
        examples = self._builder.build_embedded_examples(self._records[:sentence_count])
        compare_jobs(
            name,
            sentence_count,
            self._builder.build_training_job(examples),
            lambda: self._peer.train_epoch(examples),
            self._round_count,
        )

    def compute_max_difference(self, sentence_count: int) -> float:
        """Returns the largest absolute difference between the two encoders' outputs."""
        examples = self._builder.build_examples(self._records[:sentence_count])
        rows = zip(self._peer.encode_examples(examples), examples, strict=True)
        torch_vectors = np.concatenate(
            [padded[: len(example.tokens.ids)].numpy() for padded, example in rows]
        )
        return float(np.abs(self._embedder.encode_frozen(examples) - torch_vectors).max())

    def measure_utilization(self, sentence_count: int) -> str:
        """Returns a line that compares the encoder's FLOP/s, without padding, with the peak."""
        embedder, config = self._embedder, self._embedder.config
        examples = self._builder.build_examples(self._records[:sentence_count])
        lengths = np.array([len(example.tokens.ids) for example in examples])
        # For one token in one layer: the projections, the feed-forward block, and attention.
        multiply_adds = config.width * (4 * config.width + 2 * config.inner_width + 2 * lengths)
        flops = 2 * config.layer_count * (lengths * multiply_adds).sum()
        peak = measure_peak_flops(embedder.tuned.precision)
        seconds = min(measure_seconds(lambda: embedder.encode_frozen(examples)) for _ in range(3))
        rate = flops / seconds
        return f"The encoder: {rate / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s, {rate / peak:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--encoder", default=Settings().embedder.name)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--tuned_layers", type=int, default=2, help="for the last row; 0 skips it")
    parser.add_argument("--sentences", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()

    reuse_freed_memory()
    jax.config.update("jax_platforms", "cpu")
    # The backend enables the persistent cache, and the first round must include compilation.
    jax.config.update("jax_enable_compilation_cache", False)
    sentence_count = flags.sentences
    records = list(islice(read_records(flags.file), 2 * sentence_count))
    if len(records) < 2 * sentence_count:
        parser.error(
            f"--sentences={sentence_count} needs {2 * sentence_count} records, "
            f"and {flags.file} has {len(records)}"
        )
    embedder = replace(Settings().embedder, name=flags.encoder)
    settings = Settings(embedder=embedder, precision=resolve_precision(flags.precision).dtype)
    print(
        f"{flags.encoder}, {settings.precision}, {describe_processor()}, "
        f"{torch.get_num_threads()} threads, JAX {jax.__version__}, PyTorch {torch.__version__}\n\n"
        f"{COMPARISON_HEADER}"
    )
    sample_size = min(_SAMPLE_SIZE, len(records))
    comparison = Comparison(settings, records, flags.rounds)
    comparison.compare_prediction("Predict", sentence_count, batch_size=sentence_count)
    comparison.compare_prediction("Predict, one at a time", sample_size, batch_size=1)
    comparison.compare_training("Train the head", 2 * sentence_count)
    if flags.tuned_layers:
        settings = replace(settings, embedder=replace(embedder, tuned_layers=flags.tuned_layers))
        name = f"Train the head and {flags.tuned_layers} layers"
        Comparison(settings, records, flags.rounds).compare_training(name, sentence_count)
    print(f"\n{comparison.measure_utilization(sentence_count)}")
    difference = comparison.compute_max_difference(sample_size)
    print(f"The encoders' outputs differ by at most {difference:.4f}")


if __name__ == "__main__":
    main()
