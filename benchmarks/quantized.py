"""The fine-tuned peer in ONNX Runtime, with int8 weights. It imports no PyTorch.

    python -m benchmarks.quantized DIRECTORY FILE

Prints a label for each pair of FILE. DIRECTORY holds a peer that `benchmarks.prediction` exported.
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.marked_text import MarkedBatch, MarkedTextPipeline
from data_pipelines.reading import read_records
from data_pipelines.schema.records import Record

QUANTIZED_FILE = "int8.onnx"


class QuantizedPeer:
    """Runs the graph that `export_quantized` wrote to `directory`."""

    def __init__(self, directory: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = os.process_cpu_count()
        self._session = onnxruntime.InferenceSession(directory / QUANTIZED_FILE, options)
        self._pipeline = MarkedTextPipeline(directory)

    def predict_labels(self, records: Sequence[Record]) -> list[str]:
        """Returns each record's highest-scoring label."""
        return self._pipeline.predict_labels(records, self._compute_scores)

    def _compute_scores(self, batch: MarkedBatch) -> np.ndarray:
        return self._session.run(None, batch._asdict())[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("file")
    flags = parser.parse_args()
    records = list(read_records(flags.file))
    print(*QuantizedPeer(flags.directory).predict_labels(records), sep="\n")


if __name__ == "__main__":
    main()
