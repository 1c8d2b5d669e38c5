from itertools import permutations

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from data_pipelines.batching.batch import BatchShape, collate_features
from relax.backends.jax.programs import score_pairs
from tests.support import FIRE, build_tiny_network, embed_items, make_pair

TEXT = "Rain, wind, hail and frost ruined maize, barley and oats."
NAMES = ["Rain", "wind", "hail", "frost", "maize", "barley", "oats"]


@pytest.mark.parametrize("tuned_layers", [0, 1])
def test_scores_are_independent_of_padding_and_other_sentences(tuned_layers):
    _, embedder, network, params = build_tiny_network({"embedder.tuned_layers": tuned_layers})
    block = embed_items(embedder, [FIRE, make_pair(TEXT, "hail", "oats")])
    example, other_example = block.split_by_example()
    token_count = len(example[1])
    params = jax.device_put(params)
    compute_scores = jax.jit(lambda features: network.apply({"params": params}, features)["scores"])
    expected = compute_scores(collate_features([example], BatchShape(1, token_count, 8, 2, 1), 16))
    padded = collate_features([other_example, example], BatchShape(4, 60, 25, 5, 3), 16)
    padded.vectors[1, token_count:] = 99
    actual = compute_scores(padded)
    assert_allclose(actual[1, 0], expected[0, 0], atol=1e-5)
    assert np.isfinite(actual).all()


def test_scores_are_independent_of_other_pairs():
    _, embedder, network, params = build_tiny_network()
    records = [make_pair(TEXT, head, tail) for head, tail in permutations(NAMES, 2)]

    def score_records(items):
        (example,) = embed_items(embedder, items).split_by_example()
        return score_pairs(network, params, [example])

    actual = score_records(records)  # 42 pairs, so several chunks
    assert_allclose(actual, [score_records([record])[0] for record in records], atol=1e-5)
    assert len(np.unique(actual.round(3), axis=0)) == len(records) // 2  # one per unordered pair
