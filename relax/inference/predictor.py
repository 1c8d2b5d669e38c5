"""Predicts labels for records, a block at a time, through any backend."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from data_pipelines.errors import RowError, UserError
from data_pipelines.features.embedded import EmbeddedBlock, Vectors
from data_pipelines.features.examples import (
    TooLongHandler,
    build_example_blocks,
    restore_input_order,
)
from data_pipelines.filesystem.hashing import hash_values
from data_pipelines.reading import ReadOptions, RecordReader, Source
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.records import Record
from relax.evaluation.calibration import Calibration
from relax.inference.attribution import explain_block
from relax.inference.backend import Backend
from relax.inference.candidates import filter_candidate_pairs
from relax.inference.explanation import Explanation
from relax.inference.prediction import Prediction
from relax.inference.ranking import apply_pair_rule, rank_labels

type Ranking = list[tuple[str, float]]  # labels with their probabilities, in descending order


@dataclass(frozen=True)
class Predictor:
    """A backend with the labels and the calibration that give its scores a meaning."""

    label_set: LabelSet
    backend: Backend
    calibration: Calibration = field(default_factory=Calibration)
    _resources: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels as the user spells them, in the order of the scores."""
        return tuple(map(self.label_set.format_label, self.label_set.names))

    @property
    def fingerprint(self) -> str:
        """A digest of the weights, the labels and the calibration. Distilled runs store it."""
        checksum = self.backend.weights_checksum
        return hash_values(checksum, self.label_set.to_json(), self.calibration)

    def get_or_create[ResourceT](self, key: str, create: Callable[[], ResourceT]) -> ResourceT:
        """Caches a resource that is slow to load, such as an entity recognizer, with the model."""
        if key not in self._resources:
            self._resources[key] = create()
        return self._resources[key]

    def stream_predictions(
        self,
        source: Source,
        top_k: int = 1,
        read_options: ReadOptions | None = None,
        explain: bool = False,
    ) -> Iterator[Prediction | RowError]:
        """Yields a prediction for each pair, in input order, with one block in memory.

        With `read_options.skip_bad_rows`, a `RowError` replaces each invalid row.

        Raises:
            UserError: `top_k` is below 1, or a row is invalid and is not skipped.
        """
        if top_k < 1:
            raise UserError(f"top_k must be at least 1, and is {top_k}.")
        label_set = self.label_set
        pending = deque[Record | RowError]()
        max_sentence_span = label_set.rule.max_sentence_span
        reader = RecordReader(source, read_options, max_sentence_span, needs_labels=False)

        def read_records() -> Iterator[Record]:
            for item in filter_candidate_pairs(reader, label_set):
                pending.append(item)
                if isinstance(item, Record):
                    yield item

        def replace_pending(record: Record, error: RowError) -> None:
            pending[next(i for i, item in enumerate(pending) if item is record)] = error

        on_too_long = replace_pending if reader.options.skip_bad_rows else None
        for block in self._embed_blocks(read_records(), on_too_long=on_too_long):
            explanations = explain_block(self.backend, block) if explain else repeat(None)
            rankings = self._rank_block(block, top_k)
            for (record, ranking), explanation in zip(rankings, explanations, strict=False):
                while isinstance(item := pending.popleft(), RowError):
                    yield item
                formatted = tuple((label_set.format_label(name), p) for name, p in ranking)
                yield Prediction.from_ranking(record, formatted, explanation)
        yield from (item for item in pending if isinstance(item, RowError))

    def rank_labels(
        self,
        records: Iterable[Record],
        top_k: int,
        vectors_by_text: Mapping[str, Vectors] | None = None,
        on_too_long: TooLongHandler | None = None,
    ) -> Iterator[tuple[Record, Ranking]]:
        """Yields each record with its `top_k` labels. Texts in `vectors_by_text` are not embedded.

        Raises:
            UserError: a pair exceeds the encoder's input length, and `on_too_long` is None.
        """
        for block in self._embed_blocks(records, vectors_by_text, on_too_long):
            yield from self._rank_block(block, top_k)

    def explain_labels(self, records: Iterable[Record]) -> Iterator[Explanation]:
        """Yields an explanation of `record.label` for each record."""
        for block in self._embed_blocks(records):
            yield from explain_block(self.backend, block, use_record_labels=True)

    def _embed_blocks(
        self,
        records: Iterable[Record],
        vectors_by_text: Mapping[str, Vectors] | None = None,
        on_too_long: TooLongHandler | None = None,
    ) -> Iterator[EmbeddedBlock]:
        tokenizer = self.backend.tokenizer
        for examples in build_example_blocks(records, tokenizer, self.label_set, on_too_long):
            yield EmbeddedBlock.from_examples(examples, self.backend.embed, vectors_by_text)

    def _rank_block(self, block: EmbeddedBlock, top_k: int) -> Iterator[tuple[Record, Ranking]]:
        records = [record for example in block.examples for record in example.records]
        scores = self.backend.score_pairs(block.split_by_example())
        scores = apply_pair_rule(scores, records, self.label_set)
        indices, names = rank_labels(scores, block.examples, self.label_set, top_k)
        all_probabilities = self.calibration.compute_probabilities(scores)
        top_probabilities = np.take_along_axis(all_probabilities, indices, axis=1)
        rows = zip(records, names, top_probabilities.tolist(), strict=True)
        for record, labels, probabilities in restore_input_order(rows, block.examples):
            yield record, list(zip(labels, probabilities, strict=True))
