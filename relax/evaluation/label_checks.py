"""Checks that labelled data can be scored against a model, a training set or a key."""

import logging

from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.errors import UserError
from data_pipelines.schema.labels import have_direction, normalize_label, unescape_label
from data_pipelines.schema.pair_rule import PairRule

log = logging.getLogger(__name__)

_MAX_LISTED_LABELS = 10


def warn_outside_rule(statistics: CorpusStatistics, rule: PairRule, name: str) -> None:
    """Logs a warning if the data set `name` has relations that `rule` does not admit."""
    if count := statistics.count_outside_rule(rule):
        log.warning(
            "Relations in %s that the pair rule does not propose, each a false negative: %d",
            name,
            count,
        )


def validate_labels(
    expected: set[str], expected_name: str, actual: set[str], actual_name: str
) -> None:
    """Logs a warning for the relations of `actual` that are not in `expected`.

    Raises:
        UserError: only one of the two sets has direction suffixes.
    """
    relations = {normalize_label(label)[0] for label in expected} - {""}
    actual = {label for label in actual if normalize_label(label)[0]}
    if relations and actual and have_direction(expected) != have_direction(actual):
        names = (expected_name, actual_name)
        directed, undirected = names if have_direction(expected) else names[::-1]
        raise UserError(
            f"The labels of {directed} have a direction, such as (e1,e2), and those of "
            f"{undirected} have none, so they cannot be compared. For SemEval the key is "
            "TEST_FILE_FULL.TXT."
        )
    if unknown := sorted(label for label in actual if normalize_label(label)[0] not in relations):
        listing = ", ".join(map(unescape_label, unknown[:_MAX_LISTED_LABELS]))
        listing += ", ..." if len(unknown) > _MAX_LISTED_LABELS else ""
        log.warning(
            "Labels in %s that %s lacks count as errors: %s", actual_name, expected_name, listing
        )
