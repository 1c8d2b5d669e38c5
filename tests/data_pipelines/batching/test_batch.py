import numpy as np
import pytest

from data_pipelines.batching.batch import BatchShape, collate_features
from data_pipelines.features.examples import build_example_blocks
from data_pipelines.features.markers import MARKER_STRATEGIES
from data_pipelines.features.tokenizers import SubwordTokenizer
from data_pipelines.reading import read_records
from tests.support import FIRE, FIXTURES, LABELS

LONG_TEXT = "Late last night the <e1>fire</e1> came from a <e2>heater</e2> in the old barn."
SHAPE = BatchShape(sentence_count=3, token_count=96, word_count=20, entity_count=2, pair_count=1)


def make_tokenizer(context_words):
    path = FIXTURES / "roberta" / "tokenizer.json"
    return SubwordTokenizer(path, 200, MARKER_STRATEGIES["plain"], context_words)


def collate_texts(texts, context_words):
    """Returns the examples and their features. A token's vector is its index and its id."""
    (examples,) = build_example_blocks(read_records(texts), make_tokenizer(context_words), LABELS)
    embedded = [
        (example, np.array(list(enumerate(example.tokens.ids)), np.float16)) for example in examples
    ]
    return examples, collate_features(embedded, SHAPE, width=2)


def test_position_ids_count_from_zero_in_each_sentence():
    examples, features = collate_texts([LONG_TEXT, FIRE], context_words=0)
    for row, example in enumerate(examples):
        token_count = len(example.tokens.ids)
        assert features.position_ids[row, :token_count].tolist() == list(range(token_count))


@pytest.mark.parametrize("context_words", [0, 1])
def test_position_ids_of_padding_are_zero(context_words):
    _, features = collate_texts([LONG_TEXT, FIRE], context_words)
    is_padding = np.arange(SHAPE.token_count) >= features.token_counts[:, None]
    assert is_padding.any(axis=1).all()
    assert not features.position_ids[is_padding].any()


def test_position_ids_with_context_words_index_the_untrimmed_sentence():
    (untrimmed,), _ = collate_texts([LONG_TEXT], context_words=0)
    _, features = collate_texts([LONG_TEXT], context_words=1)
    # Words 3 to 9 are "the fire came from a heater in".
    start, end = untrimmed.tokens.word_ranges[3, 0], untrimmed.tokens.word_ranges[9, 1]
    assert 1 < start < end < len(untrimmed.tokens.ids) - 1
    assert features.position_ids[0, : features.token_counts[0]].tolist() == [0, *range(start, end)]


@pytest.mark.parametrize("context_words", [0, 1])
def test_position_ids_align_with_vectors(context_words):
    _, features = collate_texts([LONG_TEXT, FIRE], context_words)
    assert features.position_ids.tolist() == features.vectors[..., 0].tolist()
