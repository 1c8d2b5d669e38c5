"""Marks, tokenizes and pads the fine-tuned peer's input, for both PyTorch and ONNX Runtime."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from benchmarks.batching import batch_by_length
from data_pipelines.schema.records import Record

LABELS_FILE = "labels.txt"

_HEAD_START, _HEAD_END, _TAIL_START, _TAIL_END = "@ ", " @", "# ", " #"


class MarkedExample(NamedTuple):
    ids: list[int]
    markers: list[int]  # the token indices of the markers that open the head and the tail


class MarkedBatch(NamedTuple):
    """The field names are the input names of the exported ONNX graph."""

    ids: np.ndarray  # [sentences, tokens]
    mask: np.ndarray  # [sentences, tokens]
    markers: np.ndarray  # [sentences, 2]


class MarkedTextPipeline:
    """The tokenizer and the labels that are stored in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.labels = (directory / LABELS_FILE).read_text("utf-8").split("\n")
        self._tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._pad_id = self._tokenizer.token_to_id("<pad>") or 0

    def encode_records(self, records: Sequence[Record]) -> list[MarkedExample]:
        """Returns the tokens of each record's text, with markers around its entities."""
        texts, marker_offsets = zip(*map(_insert_markers, records), strict=True)
        encodings = self._tokenizer.encode_batch(list(texts))
        return [
            MarkedExample(encoding.ids, [_find_token(encoding, offset) for offset in offsets])
            for encoding, offsets in zip(encodings, marker_offsets, strict=True)
        ]

    def collate_examples(self, examples: Sequence[MarkedExample]) -> MarkedBatch:
        """Returns `examples` padded to the longest of them."""
        lengths = np.array([len(example.ids) for example in examples])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self._pad_id)
        ids[mask] = [token_id for example in examples for token_id in example.ids]
        markers = np.array([example.markers for example in examples])
        return MarkedBatch(ids, mask.astype(np.int64), markers)

    def predict_labels(
        self,
        records: Sequence[Record],
        compute_scores: Callable[[MarkedBatch], np.ndarray],
        batch_size: int = 32,
    ) -> list[str]:
        """Returns each record's highest-scoring label. Batches are sorted by length."""
        examples = self.encode_records(records)
        label_indices = np.zeros(len(records), int)
        for indices in batch_by_length([len(example.ids) for example in examples], batch_size):
            batch = self.collate_examples([examples[index] for index in indices])
            label_indices[indices] = compute_scores(batch).argmax(-1)
        return [self.labels[index] for index in label_indices]


def _insert_markers(record: Record) -> tuple[str, list[int]]:
    """Returns the text with its markers, and the character offsets of the two opening markers."""
    insertions = [
        (record.head.start, _HEAD_START),
        (record.head.end, _HEAD_END),
        (record.tail.start, _TAIL_START),
        (record.tail.end, _TAIL_END),
    ]
    text, previous_offset, marker_offsets = "", 0, {}
    for offset, marker in sorted(insertions):
        text += record.text[previous_offset:offset]
        marker_offsets[marker] = len(text)
        text += marker
        previous_offset = offset
    text += record.text[previous_offset:]
    return text, [marker_offsets[_HEAD_START], marker_offsets[_TAIL_START]]


def _find_token(encoding: Encoding, offset: int) -> int:
    if (index := encoding.char_to_token(offset)) is None:
        raise ValueError(f"No token covers the marker at offset {offset}: {encoding.tokens}.")
    return index
