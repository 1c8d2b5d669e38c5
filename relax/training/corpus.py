"""Reads a run's splits, and derives its label set, its pair rule and its dev set."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipelines.corpus.splits import RecordGroups, hash_text, hash_texts
from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.errors import RowError, UserError
from data_pipelines.reading import ReadOptions, RecordReader, Source
from data_pipelines.reading.partitions import read_partitions, select_partition
from data_pipelines.reading.relabelling import find_unmatched_options
from data_pipelines.schema.label_set import LabelSet
from data_pipelines.schema.labels import is_null
from data_pipelines.schema.records import Record
from data_pipelines.text.language import resolve_language
from relax.backends.jax.loading import LoadedModel
from relax.evaluation.label_checks import validate_labels, warn_outside_rule
from relax.settings import DataSettings

log = logging.getLogger(__name__)

SPLITS = ("train", "dev", "test")
FOLD_COUNT = 5

type RecordStream = Callable[[], Iterable[Record]]  # each call starts from the first record


@dataclass(frozen=True)
class DataSources:
    """The data inputs that are not settings. `sources` holds in-memory data, by split."""

    data_dir: Path | None = None
    sources: Mapping[str, Source] = field(default_factory=dict)
    read_options: ReadOptions = field(default_factory=ReadOptions)
    teacher: LoadedModel | None = None
    unlabelled: Source | None = None  # for the teacher to label


class Corpus(NamedTuple):
    splits: dict[str, RecordStream]  # train; dev, unless it is cross-validated; test, if scored
    label_set: LabelSet
    statistics: CorpusStatistics  # of train
    checksums: dict[str, str]
    row_errors: list[RowError]
    held_out: list[RecordStream]  # dev and test, scored or not
    texts_in_train: dict[str, int]  # the overlap count of each scored split that has an overlap


def read_corpus(settings: DataSettings, data_sources: DataSources) -> Corpus:
    """Reads and validates the splits. With no dev set, a large train set has one held out.

    Raises:
        UserError: a source is unreadable, a split is too small, or the splits' labels differ.
    """
    read_options = data_sources.read_options
    sources = {name: file for name in SPLITS if (file := getattr(settings, name))}
    sources |= data_sources.sources
    splits: dict[str, RecordStream] = {}
    checksums: dict[str, str] = {}
    row_errors: list[RowError] = []

    def read_split(split: str, max_sentence_span: int | None) -> None:
        reader = RecordReader(sources[split], read_options, max_sentence_span)
        partitions = read_partitions(reader, reader.name)
        if split != "train" or len(partitions) == 1:
            partitions = {split: select_partition(split, partitions, reader.name)}
        elif "train" not in partitions or partitions.keys() - set(SPLITS):
            raise UserError(
                f"{reader.name} holds the splits {', '.join(partitions)}. They must be train, and "
                'dev or test. Rename the "split" field if it means something else.'
            )
        for name, partition in partitions.items():
            splits[name], checksums[name] = partition.__iter__, partition.checksum
        row_errors.extend(reader.row_errors)

    if "train" in sources:
        read_split("train", None)
    elif settings.dataset:
        from data_pipelines.datasets import BUILDERS  # TFDS is slow to import

        builder = BUILDERS[settings.dataset](data_sources.data_dir)
        splits |= {split: records.copy for split, records in builder.load().items()}
        checksums |= builder.checksums
    else:
        raise UserError("There is nothing to train on. Give --train=FILE, or --config=semeval.")
    statistics = CorpusStatistics(splits["train"]())
    for message in find_unmatched_options(read_options, statistics.labels):
        raise UserError(f"{message} The labels are {', '.join(statistics.labels[:50])}.")
    for split in (split for split in SPLITS[1:] if split in sources):
        read_split(split, statistics.build_label_set().rule.max_sentence_span)

    is_large = statistics.relation_count >= settings.cross_validate_below
    holds_out_dev = "dev" not in splits and is_large
    if holds_out_dev:
        splits |= _hold_out_dev(splits["train"])
    elif "dev" not in splits and (text_count := len(hash_texts(splits["train"]()))) < FOLD_COUNT:
        raise UserError(
            f"Too few sentences to cross-validate: the train set has {text_count}, and needs "
            f"{FOLD_COUNT}. Give more, or --dev=FILE."
        )
    elif "dev" in splits and sources:  # a benchmark keeps its published splits
        splits["train"] = _exclude_dev_texts(splits["train"], splits["dev"])
    held_out = [stream for name, stream in splits.items() if name != "train"]
    if not settings.score_test:
        splits.pop("test", None)
    if not settings.direction:
        splits = {name: partial(_strip_directions, stream) for name, stream in splits.items()}
    if holds_out_dev or not settings.direction:
        statistics = CorpusStatistics(splits["train"]())

    null_label = next(iter(read_options.null_labels), "")
    label_set = replace(
        statistics.build_label_set(not settings.direction, null_label),
        language=resolve_language(statistics.text_sample, read_options.language),
    )
    _validate_splits(splits, statistics, label_set)
    streams: dict[str, RecordStream] = {
        name: partial(_select_pairs, splits[name], label_set, name == "train")
        for name in sorted(splits, key=SPLITS.index)
    }
    overlap_counts = _count_overlap(splits)
    return Corpus(streams, label_set, statistics, checksums, row_errors, held_out, overlap_counts)


def _exclude_dev_texts(train: RecordStream, dev: RecordStream) -> RecordStream:
    """Returns `train` without the texts of `dev`, which would inflate the dev score."""
    train_hashes = hash_texts(train())
    shared_hashes = set(np.intersect1d(train_hashes, hash_texts(dev())).tolist())
    if not shared_hashes:
        return train
    if len(shared_hashes) == len(train_hashes):
        raise UserError(
            "Every train text is also in the dev set. Give --dev other texts, or omit it."
        )
    log.warning(
        "Texts excluded from the train set, as they are in the dev set: %d", len(shared_hashes)
    )

    def iterate_records() -> Iterator[Record]:
        for text, records in groupby(train(), key=lambda record: record.text):
            if hash_text(text) not in shared_hashes:
                yield from records

    return iterate_records


def _count_overlap(splits: Mapping[str, RecordStream]) -> dict[str, int]:
    """Returns, and logs, the number of texts that each scored split shares with train."""
    train_hashes, counts = hash_texts(splits["train"]()), {}
    for name in (name for name in SPLITS[1:] if name in splits):
        hashes = hash_texts(splits[name]())
        if count := int(np.isin(hashes, train_hashes).sum()):
            log.warning(
                "Of the %d %s texts, %d are also in the train set.", len(hashes), name, count
            )
            counts[name] = count
    return counts


def _hold_out_dev(stream: RecordStream) -> dict[str, RecordStream]:
    groups = RecordGroups.from_records(stream())
    dev_mask = groups.select_held_out()
    if not dev_mask.any():
        raise UserError(
            f"Too few sentences or documents to hold out a tenth of the {len(dev_mask)} training "
            "pairs. Give --dev=FILE."
        )
    train_mask = groups.select_trainable(dev_mask)
    return {
        "train": lambda: compress(stream(), train_mask),
        "dev": lambda: compress(stream(), dev_mask),
    }


def _strip_directions(stream: RecordStream) -> Iterator[Record]:
    return map(Record.strip_direction, stream())


def _validate_splits(
    splits: Mapping[str, RecordStream], train_statistics: CorpusStatistics, label_set: LabelSet
) -> None:
    if len(label_set.names) < 2:
        raise UserError(f"Training needs two labels or more, and has only {label_set.names}.")
    if train_statistics.is_document_level:
        log.info("Pairs are proposed for %s.", label_set.rule)
    for name, stream in splits.items():
        statistics = train_statistics if name == "train" else CorpusStatistics(stream())
        set_name = f"the {name} set"
        if not statistics.relation_count + statistics.count_unrelated(label_set.rule):
            raise UserError(f"There are no pairs in {set_name} that the pair rule admits.")
        validate_labels(set(label_set.names), "the train set", set(statistics.labels), set_name)
        warn_outside_rule(statistics, label_set.rule, set_name)


def _select_pairs(stream: RecordStream, label_set: LabelSet, is_training: bool) -> Iterator[Record]:
    """Drops unrelated pairs outside the rule. In training, adds each symmetric pair's reverse."""
    for _, text_records in groupby(stream(), key=lambda record: record.text):
        records, entities = list(text_records), None
        if is_training and records[0].sentences_spanned == 1:
            spans = {(s.start, s.end): s for record in records for s in (record.head, record.tail)}
            entities = tuple(spans.values())
        for record in records:
            if label_set.rule.admits_record(record) or not is_null(record.get_gold_label()):
                yield replace(record, entities=entities) if entities else record
            has_one_order = not (record.sentences_spanned or label_set.in_text_order)
            if is_training and has_one_order and record.is_symmetric:
                yield record.swap_entities()
