from itertools import compress

import pytest

from data_pipelines.corpus.splits import RecordGroups
from data_pipelines.schema.records import Record, Span

RECORDS = [
    Record("", text, Span(0, 1), Span(1, 2), "ab"[number % 2], {"document": number})
    for number in range(40)
    for text in (f"unique {number}", f"shared {number // 2}")
]


def test_folds_have_equal_sizes():
    folds = RecordGroups.from_records(RECORDS).assign_folds(5)
    assert [(folds == fold).sum() for fold in range(5)] == [16] * 5


@pytest.mark.parametrize("is_fold", [False, True], ids=["dev_set", "fold"])
def test_train_shares_no_text_or_document_with_held_out_records(is_fold):
    groups = RecordGroups.from_records(RECORDS)
    held_out_mask = groups.assign_folds(5) == 0 if is_fold else groups.select_held_out()
    train = list(compress(RECORDS, groups.select_trainable(held_out_mask)))
    held_out = list(compress(RECORDS, held_out_mask))
    assert train
    assert held_out
    for get_key in (lambda record: record.text, lambda record: record.extra["document"]):
        assert set(map(get_key, train)).isdisjoint(map(get_key, held_out))
