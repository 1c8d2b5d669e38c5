from itertools import permutations

import pytest

from data_pipelines.corpus.inspection import inspect_data
from data_pipelines.features.examples import build_example_blocks
from data_pipelines.reading import RecordReader, read_records
from data_pipelines.text.words import split_words
from tests.support import make_pair


def make_all_pairs(word_count, entity_count):
    """Returns every ordered pair of evenly spaced entities in one long text."""
    names = [f"n{index}x" for index in range(entity_count)]
    text = " ".join(name + " the" * (word_count // entity_count - 1) for name in names)
    return [make_pair(text, *pair, id=index) for index, pair in enumerate(permutations(names, 2))]


def get_entity_words(prediction):
    return [word.text for word in prediction.explanation.words if word.is_entity]


@pytest.fixture(scope="module")
def windows(model):
    tokenizer = model.predictor.backend.tokenizer
    rows = make_all_pairs(tokenizer.max_tokens, 32)
    (block,) = build_example_blocks(read_records(rows), tokenizer, model.predictor.label_set)
    return block


def test_pairs_of_long_text_share_windows(windows):
    assert 1 < len(windows) < 32 * 31 / 10


def test_windows_fit_encoder(model, windows):
    assert (
        max(example.length for example in windows) <= model.predictor.backend.tokenizer.max_tokens
    )


def test_window_slots_point_to_entity_words(windows):
    for example in windows:
        words = split_words(example.text).texts
        for record, slots in zip(example.records, example.pairs, strict=True):
            expected = [[record.text[start:end]] for start, end in sorted(record.offsets)]
            assert [words[start:end] for start, end in example.entities[slots]] == expected


@pytest.fixture(scope="module")
def rows_and_predictions(model):
    rows = make_all_pairs(model.predictor.backend.tokenizer.max_tokens, 5)
    return rows, model.predict(rows, explain=True)


def test_windowed_predictions_keep_input_order(rows_and_predictions):
    rows, predictions = rows_and_predictions
    assert [prediction.record.id for prediction in predictions] == list(range(len(rows)))


@pytest.mark.parametrize("index", [3, 9, 16])
def test_windowed_prediction_is_independent_of_other_pairs(model, rows_and_predictions, index):
    rows, predictions = rows_and_predictions
    expected = model.predict(rows[index], explain=True)
    assert predictions[index].probability == pytest.approx(expected.probability, abs=1e-3)
    assert get_entity_words(predictions[index]) == get_entity_words(expected)


def test_inspect_reports_text_with_many_entities():
    remarks = inspect_data(RecordReader(make_all_pairs(160, 32), needs_labels=False))["remarks"]
    assert remarks[0].startswith("input 0: a text of 160 words has 32 entities and 992 pairs")
