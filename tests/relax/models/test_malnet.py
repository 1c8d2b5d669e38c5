import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from relax.layers.attention import SelfAttention
from relax.layers.lstm import Blstm
from relax.models.entities import EntityAttention, LatentTypes
from relax.models.key_words import KeyWordConvolution, select_key_words
from tests.relax.models import reference
from tests.relax.models.padded_batch import (
    ENTITY_VECTORS,
    MAY_BE_KEY,
    PRECISION,
    SPANS,
    WORD_COUNTS,
    WORD_MASK,
    WORDS,
    apply_head,
    apply_with_random_params,
    list_pairs,
    list_sentences,
)


def test_self_attention_equals_reference():
    params, z = apply_with_random_params(SelfAttention(2, PRECISION), WORDS, WORD_MASK[:, None])
    for row, x in list_sentences():
        assert_allclose(z[row, : len(x)], reference.apply_self_attention(params, x, 2), atol=1e-5)


def test_blstm_equals_reference():
    params, h = apply_with_random_params(Blstm(5, PRECISION), WORDS, WORD_MASK)
    for row, x in list_sentences():
        assert_allclose(h[row, : len(x)], reference.apply_blstm(params, x), atol=1e-5)


def test_blstm_gradients_equal_finite_differences_of_reference():
    module = Blstm(5, PRECISION)
    params, h = apply_with_random_params(module, WORDS, WORD_MASK)
    loss_weights = np.random.default_rng(1).normal(size=h.shape) * np.asarray(WORD_MASK)[..., None]

    def compute_loss(params, x):
        return (module.apply({"params": params}, x, WORD_MASK) * loss_weights).sum()

    def compute_reference_loss(params, x):
        return sum(
            (reference.apply_blstm(params, x[row, :count]) * loss_weights[row, :count]).sum()
            for row, count in enumerate(WORD_COUNTS)
        )

    gradients = jax.tree.leaves(jax.jit(jax.grad(compute_loss, (0, 1)))(params, WORDS))
    leaves, tree = jax.tree.flatten((params, WORDS))
    leaves = [np.asarray(leaf, "float64") for leaf in leaves]
    for index, gradient in enumerate(gradients):
        delta = np.random.default_rng(index).normal(size=gradient.shape) * 1e-6
        upper_loss, lower_loss = (
            compute_reference_loss(*tree.unflatten([*leaves[:index], leaf, *leaves[index + 1 :]]))
            for leaf in (leaves[index] + delta, leaves[index] - delta)
        )
        expected = (upper_loss - lower_loss) / 2
        assert (np.asarray(gradient) * delta).sum() == pytest.approx(expected, rel=1e-3)


def test_entity_attention_equals_tiled_reference():
    module = EntityAttention(2, PRECISION)
    params, attended = apply_with_random_params(module, ENTITY_VECTORS, WORDS, WORD_MASK)
    for row, h in list_sentences():
        for slot, entity in enumerate(np.asarray(ENTITY_VECTORS[row])):
            expected = reference.apply_entity_attention(params, entity, h, 2)
            assert_allclose(np.tile(attended[row, slot], (len(h), 1)), expected, atol=1e-5)


def test_latent_types_equal_reference():
    params, actual = apply_with_random_params(LatentTypes(3, PRECISION), ENTITY_VECTORS)
    expected = [
        [reference.compute_latent_type(params, entity) for entity in entities]
        for entities in np.asarray(ENTITY_VECTORS)
    ]
    assert_allclose(actual, expected, atol=1e-5)


def test_key_word_mask_equals_reference():
    key_word_mask = select_key_words(SPANS, MAY_BE_KEY)
    for row, slot, _, spans in list_pairs():
        expected = reference.list_key_words(spans, MAY_BE_KEY[row])
        assert np.flatnonzero(key_word_mask[row, slot]).tolist() == expected


def test_key_word_convolution_equals_reference():
    params, features = apply_with_random_params(
        KeyWordConvolution(4, PRECISION),
        WORDS,
        select_key_words(SPANS, MAY_BE_KEY),
        method=lambda module, x, key_word_mask: module(module.encode(x), key_word_mask),
    )
    list_lengths = set()
    for row, slot, x, spans in list_pairs():
        indices = reference.list_key_words(spans, MAY_BE_KEY[row])
        list_lengths.add(len(indices))
        expected = reference.convolve_key_words(params, x[indices])
        assert_allclose(features[row, slot], expected, atol=1e-5)
    assert {1, 3, 4} < list_lengths  # shorter than, equal to and longer than the windows


@pytest.fixture(
    scope="module",
    params=[
        {"key_word_weight": 0.2},
        {"use_filter": False},
        {"use_key_words": False, "attention_residual": False, "entity_residual": False},
    ],
    ids=["complete", "no_filter", "no_key_words_or_residuals"],
)
def malnet_result(request):
    return apply_head("malnet", **request.param)


def test_disabled_layers_have_no_params(malnet_result):
    settings, params, _ = malnet_result
    assert ("filter" in params) == settings.use_filter
    assert ("key_words" in params) == settings.use_key_words


def test_scores_equal_reference(malnet_result):
    settings, params, outputs = malnet_result
    for row, slot, x, spans in list_pairs():
        expected, _ = reference.apply_malnet(params, settings, x, MAY_BE_KEY[row], spans)
        assert_allclose(outputs["scores"][row, slot], expected, atol=2e-5)


def test_filter_weights_equal_reference(malnet_result):
    settings, params, outputs = malnet_result
    for row, slot, x, spans in list_pairs():
        _, alpha = reference.apply_malnet(params, settings, x, MAY_BE_KEY[row], spans)
        expected = np.pad(alpha, (0, WORDS.shape[1] - len(x)))
        assert_allclose(outputs["filter_weights"][row, slot], expected, atol=1e-5)
