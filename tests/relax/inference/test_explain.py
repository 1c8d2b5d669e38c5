import jax
import numpy as np
import pytest

from data_pipelines.batching.batch import BatchShape, collate_features
from relax.backends.jax.backend import JaxBackend
from relax.inference.attribution import explain_block
from tests.support import FIRE, LABELS, NARROW, build_tiny_network, embed_items, make_pair

SENTENCE = "It is said that the fire came from a heater."
MARKUP = "<e1>fire</e1> <script> \x1b <e2>heater</e2>"


def compute_margins(backend, embedded_example, word_index, factors, label=None):
    """Returns a label's margin over the mean score, with a word's tokens scaled by each factor."""
    example, vectors = embedded_example
    shape = BatchShape(3, len(vectors), len(example.may_be_key), 2, 1)
    features = collate_features([embedded_example] * 3, shape, 16)
    scaled = features.vectors.astype("float32")
    start, end = example.tokens.word_ranges[word_index]
    scaled[1:, start:end] *= np.array(factors)[:, None, None]
    apply_network = jax.jit(backend.network.apply)
    scores = apply_network({"params": backend.params}, features._replace(vectors=scaled))["scores"]
    label = scores[0, 0].argmax() if label is None else label
    return (scores[1:, 0, label] - scores[1:].mean((1, 2))).tolist()


@pytest.fixture(scope="module")
def tuned_backend():
    _, embedder, network, params = build_tiny_network(NARROW)
    return JaxBackend(embedder, network, params)


@pytest.fixture(scope="module")
def tuned_block(tuned_backend):
    pair = make_pair(SENTENCE, "fire", "heater", label="Other")
    return embed_items(tuned_backend.embedder, [pair])


@pytest.fixture(scope="module")
def explanation(model):
    return model.predict(FIRE, explain=True).explanation


@pytest.mark.parametrize("label", [None, LABELS.null_index], ids=["predicted", "record_label"])
def test_tuned_attribution_is_margin_drop_under_occlusion(tuned_backend, tuned_block, label):
    (explanation,) = explain_block(tuned_backend, tuned_block, use_record_labels=label is not None)
    (example,) = tuned_block.split_by_example()
    margin, occluded_margin = compute_margins(tuned_backend, example, 2, (1, 0), label)
    assert abs(margin - occluded_margin) > 1e-3
    assert explanation.words[6].text == "came"
    assert explanation.words[6].attribution == pytest.approx(margin - occluded_margin, abs=1e-4)


def test_word_outside_context_has_zero_attribution(tuned_backend, tuned_block):
    (explanation,) = explain_block(tuned_backend, tuned_block)
    assert (explanation.words[2].text, explanation.words[2].attribution) == ("said", 0)


def test_entities_are_marked_after_context_trimming(tuned_backend, tuned_block):
    (explanation,) = explain_block(tuned_backend, tuned_block)
    assert [word.text for word in explanation.words if word.is_entity] == ["fire", "heater"]


def test_frozen_attribution_matches_finite_difference(model, explanation):
    backend = model.predictor.backend
    (example,) = embed_items(backend.embedder, [FIRE], model.predictor.label_set).split_by_example()
    upper, lower = compute_margins(backend, example, 2, (1.01, 0.99))
    assert explanation.words[2].attribution == pytest.approx((upper - lower) / 0.02, abs=1e-3)


def test_explanation_marks_key_words(explanation):
    key_words = [word.text for word in explanation.words if word.is_key_word]
    assert key_words == ["fire", "came", "from", "a", "faulty", "heater"]


def test_explanation_marks_entities(explanation):
    assert [word.text for word in explanation.words if word.is_entity] == ["fire", "heater"]


def test_filter_weights_sum_to_one(explanation):
    assert sum(word.filter_weight for word in explanation.words) == pytest.approx(1, abs=1e-4)


def test_absolute_channel_shares_sum_to_one(explanation):
    assert sum(map(abs, explanation.channels.values())) == pytest.approx(1, abs=1e-4)


def test_notebook_html_escapes_markup(model):
    markup = model.predict(MARKUP, explain=True)._repr_html_()
    assert "&lt;" in markup
    assert "><<" not in markup


def test_terminal_text_replaces_control_characters(model):
    text = model.predict(MARKUP, explain=True).explanation.to_terminal()
    assert "m\ufffd\x1b[0m" in text
    assert "m\x1b\x1b" not in text


def test_unexplained_prediction_has_no_html(model):
    assert model.predict(FIRE)._repr_html_() is None
