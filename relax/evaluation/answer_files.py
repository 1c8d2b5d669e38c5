"""Scores a file of predictions, the answers, against a file of gold labels, the key."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.errors import UserError
from data_pipelines.formats.rows import RelationAnnotation
from data_pipelines.io.lines import FileName
from data_pipelines.reading import ReadOptions, RecordReader
from data_pipelines.reading.options import normalize_split_name
from data_pipelines.reading.relabelling import LabelResolver
from data_pipelines.schema.labels import NO_RELATION, is_null, unescape_label
from data_pipelines.schema.records import MAX_SENTENCE_SPAN, Record
from relax.evaluation.alignment import align_predictions, score_aligned
from relax.evaluation.label_checks import validate_labels
from relax.evaluation.row_matching import get_row_id, get_split, match_rows
from relax.evaluation.scorer import Score

log = logging.getLogger(__name__)

type _Row = tuple[Record, str | None]  # a record of the key, and its predicted label


def score_files(
    answers_file: FileName, key_file: FileName, read_options: ReadOptions | None = None
) -> Score:
    """Returns the score of `answers_file`. A row of the key with no answer is a false negative.

    Of a key with several splits, it scores `read_options.split`, or else the only split with
    answers, or else the test set.

    Raises:
        UserError: a file is invalid, the rows do not match, or the labels are not comparable.
    """
    options = read_options or ReadOptions()
    answers = _read_answers(answers_file, options)
    predicted_labels = _resolve_predicted_labels(answers, options, str(answers_file))
    key = _read_key(key_file, options, set(map(get_row_id, answers)))
    key_indices = match_rows(answers, key, str(key_file), normalize_split_name(options.split))
    predictions = dict(zip(key_indices, predicted_labels, strict=True))
    rows = [
        (record, predictions.get(index))
        for index, record in enumerate(key)
        if index in predictions or not record.is_implicit_negative
    ]
    if not options.null_labels:
        _validate_null_labels(predicted_labels, key, f"{answers_file} and {key_file}")
    rows = _select_split(rows, options.split, str(key_file))
    statistics = CorpusStatistics(record for record, _ in rows)
    validate_labels(
        set(statistics.labels), f"the key {key_file}", set(predicted_labels), str(answers_file)
    )
    return score_aligned(align_predictions(rows, sorted(statistics.symmetric)))


def _read_answers(file: FileName, options: ReadOptions) -> list[Record]:
    # The other options describe the key.
    options = ReadOptions(encoding=options.encoding, skip_bad_rows=options.skip_bad_rows)
    if not (answers := list(RecordReader(file, options, needs_labels=False, takes_answers=True))):
        raise UserError(f"{file} holds no rows.")
    return answers


def _read_key(file: FileName, options: ReadOptions, answer_ids: set[str]) -> list[Record]:
    """Returns the records of all splits, except for implicit negatives that have no answer."""
    # At the maximum span, a document yields every pair that any model can have scored.
    reader = RecordReader(file, replace(options, split=""), MAX_SENTENCE_SPAN, takes_answers=True)
    key = [
        record
        for record in reader
        if not record.is_implicit_negative or get_row_id(record) in answer_ids
    ]
    if not key:
        raise UserError(f"{file} holds no rows.")
    return key


def _resolve_labels(labels: Sequence[str], options: ReadOptions, file_names: str) -> list[str]:
    """Applies `options` to `labels`. Raises `UserError` if two may each mean no relation."""
    resolver = LabelResolver(options, needs_labels=True)
    resolved = [str(resolver.resolve(RelationAnnotation(0, 1, label)).label) for label in labels]
    if resolver.conflict:
        raise UserError(f"{file_names}: {resolver.conflict}")
    return resolved


def _resolve_predicted_labels(
    answers: Sequence[Record], options: ReadOptions, file_name: str
) -> list[str]:
    labels = [str(answer.extra.get("prediction") or answer.get_gold_label()) for answer in answers]
    return _resolve_labels(labels, options, file_name)


def _validate_null_labels(
    predicted_labels: Sequence[str], key: Sequence[Record], file_names: str
) -> None:
    """Raises `UserError` if the two files may disagree on which label means no relation."""
    # The reader, not the user, gives `NO_RELATION` to a document's unannotated pairs.
    gold_labels = (
        record.get_gold_label()
        for record in key
        if not (record.sentences_spanned and record.label == NO_RELATION)
    )
    labels = list(dict.fromkeys([*gold_labels, *predicted_labels]))
    _resolve_labels(labels, ReadOptions(), file_names)
    # A run's files escape a label such as `Other` if it is a relation.
    relations = {unescape_label(label).casefold() for label in labels if not is_null(label)}
    for label in labels:
        if is_null(label) and label.casefold() in relations:
            raise UserError(
                f"{file_names}: {label!r} is a relation in one file, and would mean no relation "
                "in the other. Give the --null_label that the model was trained with."
            )


def _select_split(rows: list[_Row], split: str, key_name: str) -> list[_Row]:
    if not split and len({get_split(record) for record, _ in rows}) == 1:
        return rows
    answered_splits = {get_split(record) for record, label in rows if label is not None}
    default_split = answered_splits.pop() if len(answered_splits) == 1 else "test"
    selected_split = normalize_split_name(split or default_split)
    log.info("Scoring the %s set of %s.", selected_split, key_name)
    if not (rows := [row for row in rows if get_split(row[0]) == selected_split]):
        raise UserError(f"{key_name} has no {split or 'test'} set. Give --split.")
    return rows
