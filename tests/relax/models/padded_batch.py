"""A random padded batch of three sentences, and functions that apply a layer or a head to it."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from relax.config import load_settings
from relax.models.head import HeadInputs
from relax.models.heads import find_head
from relax.runtime.hardware import resolve_precision
from tests.support import TINY, make_random_params

_RANDOM = np.random.default_rng(0)
PRECISION = resolve_precision("float32")
WORD_COUNTS = [12, 7, 1]
WORDS = jnp.asarray(_RANDOM.normal(size=(3, 12, 8)), "float32")  # the padding is random too
WORD_MASK = jnp.arange(12) < jnp.array(WORD_COUNTS)[:, None]
MAY_BE_KEY = jnp.asarray(_RANDOM.random((3, 12)) < 0.6)
ENTITY_VECTORS = jnp.asarray(_RANDOM.normal(size=(3, 2, 8)), "float32")
SUMMARY = jnp.asarray(np.random.default_rng(1).normal(size=(3, 8)), "float32")
# Pairs that are far apart, adjacent, nested, and one word as both entities.
ENTITIES = jnp.array([[[0, 2], [10, 12], [2, 3]], [[1, 5], [2, 3], [6, 7]], [[0, 1]] * 3])
PAIRS = jnp.array([[[0, 1], [1, 0], [0, 2]], [[0, 1], [2, 1], [0, 2]], [[0, 1]] * 3])
SPANS = jnp.take_along_axis(ENTITIES[:, None], PAIRS[..., None], axis=2)


def apply_with_random_params(module, *inputs, method=None):
    """Returns random parameters for `module`, and its outputs with them."""
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), *inputs, method=method))
    variables = make_random_params(shapes)
    apply = jax.jit(lambda variables: module.apply(variables, *inputs, method=method))
    return variables["params"], apply(variables)


def apply_head(name, **overrides):
    """Returns a head's settings, its random parameters, and its outputs for `PAIRS`."""
    settings = replace(load_settings(None, TINY).head, **overrides)
    params, outputs = apply_with_random_params(
        find_head(name)(settings, 5, PRECISION),
        HeadInputs(WORDS, SUMMARY, WORD_MASK, MAY_BE_KEY, ENTITIES),
        method=lambda head, inputs: head.score(head.encode(inputs), PAIRS),
    )
    return settings, params, outputs


def list_sentences():
    """Returns each sentence's row, and its unpadded words in float64."""
    return [(row, np.asarray(WORDS[row, :n], "float64")) for row, n in enumerate(WORD_COUNTS)]


def list_pairs():
    """Returns each pair's row and slot, its sentence's unpadded words, and its two spans."""
    return [
        (row, slot, x, spans)
        for row, x in list_sentences()
        for slot, spans in enumerate(SPANS[row].tolist())
    ]
