"""Scores a predictor on labelled data."""

from dataclasses import replace

from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.reading import ReadOptions, RecordReader, Source
from data_pipelines.reading.partitions import read_partitions, select_partition
from data_pipelines.schema.records import Record
from relax.evaluation.alignment import align_predictions, score_aligned
from relax.evaluation.label_checks import validate_labels, warn_outside_rule
from relax.evaluation.scorer import Score
from relax.inference.candidates import filter_candidate_pairs
from relax.inference.predictor import Predictor


def evaluate_predictor(predictor: Predictor, source: Source, options: ReadOptions) -> Score:
    """Returns the score on `source`, or on its test set if it has several splits.

    Raises:
        UserError: a row is invalid or unlabelled, or its labels do not fit the model's.
    """
    label_set = predictor.label_set
    options = replace(
        options,
        null_label=options.null_label or label_set.null_label,
        symmetric=options.symmetric or label_set.symmetric,
    )
    reader = RecordReader(source, options, label_set.rule.max_sentence_span)
    items = filter_candidate_pairs(reader, label_set, for_scoring=True)
    records = (item for item in items if isinstance(item, Record))
    if label_set.ignores_direction:
        records = (record.strip_direction() for record in records)
    partition = select_partition("test", read_partitions(records, reader.name), reader.name)
    statistics = CorpusStatistics(partition)
    validate_labels(set(label_set.names), "the model", set(statistics.labels), reader.name)
    warn_outside_rule(statistics, label_set.rule, reader.name)
    on_too_long = (lambda *_: None) if options.skip_bad_rows else None
    rankings = predictor.rank_labels(partition, 1, on_too_long=on_too_long)
    predictions = ((record, ranking[0][0]) for record, ranking in rankings)
    symmetric = sorted({*label_set.symmetric, *statistics.symmetric})
    return score_aligned(align_predictions(predictions, symmetric))
