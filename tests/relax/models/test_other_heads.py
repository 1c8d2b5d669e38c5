import numpy as np
import pytest
from numpy.testing import assert_allclose

from relax.models.tagger import Tagger, make_span_mask
from tests.relax.models.padded_batch import (
    PRECISION,
    SUMMARY,
    WORD_MASK,
    WORDS,
    apply_head,
    apply_with_random_params,
    list_pairs,
    list_sentences,
)
from tests.relax.models.reference import apply_blstm, apply_linear, apply_self_attention


def test_pooled_head_equals_reference():
    _, params, outputs = apply_head("pooled")
    for row, slot, x, spans in list_pairs():
        features = [apply_linear(params["from_summary"], np.tanh(SUMMARY[row]))]
        for start, end in spans:
            entity_mean = x[start:end].mean(axis=0)
            features.append(apply_linear(params["from_entities"], np.tanh(entity_mean)))
        expected = apply_linear(params["scores"], np.hstack(features))
        assert_allclose(outputs["scores"][row, slot], expected, atol=2e-5)


def encode_reference_context(params, settings, x, context_range, entity_range):
    """Uses only the context's words. The entity mark is an extra input that is 1 on the entity."""
    indices = {*context_range, *entity_range}
    word_range = range(min(indices), max(indices) + 1)
    x = x[word_range]
    blstm_params = dict(params["blstm"])
    if settings.mark_entities:
        x = np.column_stack([x, [index in entity_range for index in word_range]])
        for direction, mark in zip(("forward", "backward"), params["mark"], strict=True):
            weight = np.column_stack([blstm_params[direction]["weight"], mark])
            blstm_params[direction] = blstm_params[direction] | {"weight": weight}
    h = apply_blstm(blstm_params, x)
    attended = apply_self_attention(params["attention"], h, settings.attention_heads)
    return (attended + settings.attention_residual * h).max(axis=0)


@pytest.mark.parametrize("has_extensions", [False, True])
def test_sa_bilstm_equals_reference(has_extensions):
    settings, params, outputs = apply_head(
        "sa_bilstm", mark_entities=has_extensions, attention_residual=has_extensions
    )
    for row, slot, x, spans in list_pairs():
        earlier, later = (range(*span) for span in sorted(spans))
        preceding, following = range(later.start), range(earlier.stop, len(x))
        features = [
            *encode_reference_context(params["preceding"], settings, x, preceding, earlier),
            *encode_reference_context(params["following"], settings, x, following, later),
            spans[0] > spans[1],
        ]
        hidden = np.tanh(apply_linear(params["dense"], np.array(features)))
        expected = apply_linear(params["scores"], hidden)
        assert_allclose(outputs["scores"][row, slot], expected, atol=2e-5)


def list_spans(word_count):
    """Returns the first word index and the length minus 1 of each span."""
    return [[start, n] for start in range(word_count) for n in range(word_count - start)]


def test_span_mask_selects_spans_inside_sentence():
    span_mask = make_span_mask(WORD_MASK)
    for row, x in list_sentences():
        assert np.argwhere(span_mask[row]).tolist() == list_spans(len(x))


def test_tagger_equals_reference():
    params, scores = apply_with_random_params(Tagger(4, 2, PRECISION), WORDS, WORD_MASK)
    no_entity_bias = np.array([5, 0, 0])
    for row, x in list_sentences():
        padded = np.pad(apply_linear(params["roles"], x), ((1, 1), (0, 0)))
        before, first, inside, last, after = np.split(padded, 5, axis=1)
        for start, length_index in list_spans(len(x)):
            first_row, last_row = start + 1, start + 1 + length_index
            hidden = (
                before[first_row - 1]
                + first[first_row]
                + inside[first_row : last_row + 1].mean(axis=0)
                + last[last_row]
                + after[last_row + 1]
                + params["lengths"][length_index]
            )
            expected = apply_linear(params["classes"], np.maximum(hidden, 0)) + no_entity_bias
            assert_allclose(scores[row, start, length_index], expected, atol=2e-5)
