"""Distillation: a teacher model gives soft labels to the training pairs and unlabelled pairs."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import batched, chain, groupby

import numpy as np

from data_pipelines.batching.batch import MAX_SOFT_LABELS
from data_pipelines.corpus.splits import hash_text, hash_texts
from data_pipelines.errors import UserError
from data_pipelines.filesystem.cache_directory import create_cache_directory
from data_pipelines.filesystem.hashing import hash_values
from data_pipelines.reading import RecordReader
from data_pipelines.reading.partitions import read_partitions, select_partition
from data_pipelines.schema.records import Record
from relax.backends.jax.loading import LoadedModel
from relax.inference.candidates import filter_candidate_pairs
from relax.inference.predictor import Ranking
from relax.progress import track_progress
from relax.settings import LossSettings
from relax.storage.json_files import write_json
from relax.training.corpus import Corpus, DataSources

log = logging.getLogger(__name__)

_CHUNK_SIZE = 1024  # pairs in one cache entry


def add_soft_labels(
    corpus: Corpus, teacher: LoadedModel, sources: DataSources, loss: LossSettings
) -> Corpus:
    """Returns `corpus` with soft labels on its train set, to which `sources.unlabelled` is added.

    Raises:
        UserError: `corpus` has no dev set, or its labels are not the teacher's.
    """
    _validate_teacher(corpus, teacher)
    teacher_hash = _hash_teacher(teacher)
    checksums = corpus.checksums | {"teacher": teacher_hash}
    unlabelled: Iterable[Record] = ()
    if sources.unlabelled is not None:
        max_sentence_span = corpus.label_set.rule.max_sentence_span
        reader = RecordReader(sources.unlabelled, sources.read_options, max_sentence_span, False)
        items = filter_candidate_pairs(reader, corpus.label_set)
        candidates = (item for item in items if isinstance(item, Record))
        partitions = read_partitions(_exclude_held_out_texts(candidates, corpus), reader.name)
        unlabelled = partition = select_partition("train", partitions, reader.name)
        checksums["unlabelled"] = partition.checksum
        corpus.row_errors.extend(reader.row_errors)
    rule = teacher.predictor.label_set.rule  # the teacher scores no pair outside it

    def iterate_records() -> Iterator[Record]:
        admitted = filter(rule.admits_record, unlabelled)
        return chain(corpus.splits["train"](), (replace(record, label=None) for record in admitted))

    def label_records() -> Iterator[Record]:
        pair_count = sum(1 for _ in iterate_records())
        with track_progress("Computing soft labels, pairs", pair_count) as advance:
            for chunk in batched(iterate_records(), _CHUNK_SIZE, strict=False):
                rankings = _rank_labels_cached(teacher, teacher_hash, chunk)
                for record, ranking in zip(chunk, rankings, strict=True):
                    is_admitted = rule.admits_record(record)
                    yield _set_soft_labels(record, ranking, loss) if is_admitted else record
                advance(len(chunk))

    return corpus._replace(splits=corpus.splits | {"train": label_records}, checksums=checksums)


def _validate_teacher(corpus: Corpus, teacher: LoadedModel) -> None:
    if "dev" not in corpus.splits:
        raise UserError(
            "--teacher requires --dev: the teacher was trained on the cross-validation folds."
        )
    label_sets = corpus.label_set, teacher.predictor.label_set
    unshared_labels = [
        name
        for label_set, other in (label_sets, label_sets[::-1])
        for name in label_set.names
        if other.get_index(name) < 0
    ]
    if unshared_labels:
        raise UserError(
            "--teacher and the training data must have the same labels, and only one of them "
            f"has {', '.join(unshared_labels[:20])}."
        )


def _hash_teacher(teacher: LoadedModel) -> str:
    """Returns a digest of the teacher's weights and settings that is independent of its path."""
    embedder, head = teacher.backend.embedder, teacher.backend.network.head
    settings = asdict(embedder.get_pinned_settings()), asdict(head.settings)
    return hash_values(teacher.predictor.fingerprint, embedder.weights_fingerprint, settings)


def _exclude_held_out_texts(records: Iterable[Record], corpus: Corpus) -> Iterator[Record]:
    """Drops the texts of the dev and test sets, which would inflate their scores."""
    hashes = set(np.concatenate([hash_texts(stream()) for stream in corpus.held_out]).tolist())
    text_count = 0
    for text, text_records in groupby(records, key=lambda record: record.text):
        if hash_text(text) in hashes:
            text_count += 1
        else:
            yield from text_records
    if text_count:
        log.warning("Unlabelled texts excluded, as they are in the dev or test set: %d", text_count)


def _rank_labels_cached(
    teacher: LoadedModel, teacher_hash: str, records: Sequence[Record]
) -> list[Ranking]:
    """Returns the teacher's rankings, which are cached for other seeds and resumed runs."""
    inputs = [(r.text, r.offsets, r.types, r.sentences_spanned) for r in records]
    file_name = f"{hash_values(teacher_hash, inputs)}.json"
    with suppress(OSError, ValueError):  # the entry is missing or corrupt
        return json.loads((create_cache_directory("teachers") / file_name).read_bytes())
    results = teacher.predictor.rank_labels(records, MAX_SOFT_LABELS - 1)
    rankings = [ranking for _, ranking in results]
    with suppress(OSError):  # the cache is read-only or full
        write_json(create_cache_directory("teachers") / file_name, rankings)
    return rankings


def _set_soft_labels(record: Record, ranking: Ranking, loss: LossSettings) -> Record:
    """Returns `record` with a mixture of its gold label and the teacher's softened distribution."""
    names, probabilities = zip(*ranking, strict=True)
    softened = np.power(probabilities, 1 / loss.teacher_temperature)
    teacher_share = 1 if record.label is None else loss.teacher_share
    weights = (teacher_share * softened / softened.sum()).tolist()
    label = record.label or names[0]
    soft_labels = ((label, 1 - teacher_share), *zip(names, weights, strict=True))
    return replace(record, label=label, soft_labels=soft_labels)
