import shutil

import pandas as pd
import pytest

import relax
from data_pipelines.reading import ReadOptions, read_records
from data_pipelines.schema.labels import flip_direction
from relax import Prediction, UserError
from tests.relax.saved_models import edit_config
from tests.support import FIRE, make_pair

TEXT = "The fire came from a faulty heater."
FILLER = " and so on" * 3000
OFFSETS = {"head_start": [4], "head_end": [8], "tail_start": [28], "tail_end": [34]}


def test_single_input_returns_one_prediction(model):
    assert model.predict(FIRE).label in model.labels


def test_record_and_tagged_sentence_are_equivalent(model):
    assert model.predict(make_pair(TEXT, "fire", "heater")) == model.predict(FIRE)


def test_iterable_returns_list(model):
    labels = [prediction.label for prediction in model.predict(iter([FIRE, FIRE]))]
    assert labels == [model.predict(FIRE).label] * 2


def test_empty_list_returns_empty_list(model):
    assert model.predict([]) == []


def test_predict_rejects_top_k_below_one(model):
    with pytest.raises(UserError, match="top_k must be at least 1, and is 0"):
        model.predict(FIRE, top_k=0)


def test_large_top_k_returns_every_label(model):
    labels = [label for label, _ in model.predict(FIRE, top_k=99).alternatives]
    assert sorted(labels) == list(model.labels)


def test_probabilities_are_a_descending_distribution(model):
    probabilities = [p for _, p in model.predict(FIRE, top_k=99).alternatives]
    assert probabilities == sorted(probabilities, reverse=True)
    assert sum(probabilities) == pytest.approx(1)


def test_swapping_head_and_tail_flips_every_label(model):
    forward = model.predict(make_pair(TEXT, "fire", "heater"), top_k=9).alternatives
    backward = model.predict(make_pair(TEXT, "heater", "fire"), top_k=9).alternatives
    assert backward == tuple((flip_direction(label), p) for label, p in forward)


def test_whitespace_does_not_change_prediction(model):
    spaced = "  The <e1> fire </e1>  came from\ta faulty <e2> heater</e2>.  "
    assert model.predict(spaced).alternatives == model.predict(FIRE).alternatives


@pytest.mark.parametrize(
    ("label", "triple"),
    [
        ("Cause-Effect(e2,e1)", ("heater", "Cause-Effect", "fire")),
        ("Cause-Effect(e1,e2)", ("fire", "Cause-Effect", "heater")),
        ("caused_by", ("fire", "caused_by", "heater")),
    ],
)
def test_triple_follows_label_direction(label, triple):
    prediction = Prediction.from_ranking(next(read_records([FIRE])), ((label, 0.9),))
    assert (prediction.subject, prediction.relation, prediction.object) == triple


@pytest.fixture
def frame():
    return pd.DataFrame({"line": [FIRE, FIRE], "relation": ["a", "b"]}, index=[9, 9])


def test_dataframe_keeps_index(model, frame):
    assert model.predict(frame, columns={"text": "line"}).index.tolist() == [9, 9]


def test_dataframe_column_is_not_overwritten(model, frame):
    result = model.predict(frame, columns={"text": "line"})
    assert result["relation"].tolist() == ["a", "b"]
    assert result["predicted_relation"].tolist() == [model.predict(FIRE).relation] * 2


@pytest.mark.parametrize(
    "data",
    [{"text": [TEXT], **OFFSETS, "subject": ["heater"]}, [make_pair(TEXT, "fire", "heater")]],
    ids=["offset_columns", "span_columns"],
)
def test_dataframe_locates_entities_by_columns(model, data):
    probabilities = model.predict(pd.DataFrame(data))["probability"].tolist()
    assert probabilities == [model.predict(FIRE).probability]


def test_dataframe_requires_text_column(model, frame):
    with pytest.raises(UserError, match="no column 'text'"):
        model.predict(frame)


def test_long_text_is_kept_in_record(model):
    assert model.predict(f"{FILLER} {FIRE}{FILLER}").record.text.count("so on") == 6000


def test_long_text_logs_warning(model, caplog):
    model.predict([f"{FILLER} {FIRE}{FILLER}"])
    assert "input 0: the text is longer than the embedder's limit of 200 tokens" in caplog.text


def test_words_outside_window_are_ignored(model):
    text = f"{FILLER} {FIRE}{FILLER}"
    assert model.predict(f"Unread.{text} Unread.").label == model.predict(text).label
    # The window's width depends on the text's length, so these two only swap their outer words.
    first = model.predict(f"so Unread. {text} Hidden.")
    second = model.predict(f"so Hidden. {text} Unread.")
    assert first.alternatives == second.alternatives


def test_distant_entities_are_predicted(model):
    prediction = model.predict(FIRE.replace(" came", f"{FILLER} came"))
    assert {prediction.subject, prediction.object} == {"fire", "heater"}


def test_entity_longer_than_encoder_input_is_rejected(model):
    with pytest.raises(UserError, match="the two entities alone are longer"):
        model.predict(FIRE.replace("fire", FILLER))


def test_skipped_rows_keep_their_order_in_stream(model):
    items = [FIRE, FIRE.replace("fire", FILLER), "no tags", FIRE + "!"]
    options = ReadOptions(skip_bad_rows=True)
    results = list(model.predictor.stream_predictions(items, read_options=options))
    assert [getattr(result, "record", result).id for result in results] == list("1234")
    assert "input 1: the two entities alone" in results[1].message


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:20])


@pytest.mark.parametrize(
    ("corrupt_model", "message"),
    [
        (lambda path: truncate_file(path / "model.safetensors"), "model.safetensors is corrupt"),
        (lambda path: (path / "model.safetensors").unlink(), "Cannot read the weights"),
        (lambda path: truncate_file(path / "config.json"), "config.json cannot be read"),
        (lambda path: shutil.rmtree(path / "encoder"), "encoder is missing"),
        (lambda path: (path / "config.json").unlink(), "has no config.json"),
        (lambda path: edit_config(path, format_version=3), "format_version 3"),
        (lambda path: edit_config(path, labels=["a"]), "does not describe"),
        (lambda path: edit_config(path, head={"x": 1}), "config.json is corrupt"),
    ],
)
def test_load_names_cause_of_corrupt_model(run, tmp_path, corrupt_model, message):
    directory = shutil.copytree(run / "model", tmp_path / "model")
    corrupt_model(directory)
    with pytest.raises(UserError, match=message):
        relax.load(directory)
