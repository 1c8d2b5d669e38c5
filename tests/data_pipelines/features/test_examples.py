from data_pipelines.features.examples import build_example_blocks
from data_pipelines.features.tokenizers import SubwordTokenizer
from data_pipelines.reading import read_records
from data_pipelines.schema.label_set import LabelSet
from tests.support import FIXTURES, LABELS, make_pair

TOKENIZER = SubwordTokenizer(FIXTURES / "roberta" / "tokenizer.json", 200)
TEXT = "Sparks from the stove lit the rug"
ROWS = [
    make_pair(TEXT, "Sparks", "stove", label="Cause-Effect(e2,e1)"),
    make_pair(TEXT, "rug", "Sparks", label="Cause-Effect(e2,e1)"),
    make_pair(TEXT, "stove", "rug", label="Unheard-Of(e1,e2)"),
]


def build_example(items, label_set=LABELS):
    ((example,),) = build_example_blocks(read_records(items), TOKENIZER, label_set)
    return example


def get_start_words(example):
    """Returns the start word of the head and of the tail of each pair."""
    return example.entities[example.pairs][..., 0].tolist()


def test_tag_inside_word_marks_entire_word():
    example = build_example(["The<e1>staff</e1> saw doves<e2>moles</e2> there"])
    assert example.entities.tolist() == [[0, 1], [2, 3]]


def test_records_with_same_text_share_example_and_entities():
    example = build_example(ROWS)
    assert (len(example.pairs), len(example.entities)) == (3, 3)


def test_directed_labels_put_pairs_in_text_order():
    assert get_start_words(build_example(ROWS)) == [[0, 3], [0, 6], [3, 6]]


def test_undirected_labels_keep_pair_order():
    example = build_example(ROWS, LabelSet.from_labels(["causes", "no_relation"]))
    assert get_start_words(example)[1] == [6, 0]


def test_swapped_pair_has_flipped_label():
    actual = [LABELS.names[index] for index in build_example(ROWS).labels[:2]]
    assert actual == ["Cause-Effect(e2,e1)", "Cause-Effect(e1,e2)"]


def test_unknown_label_has_index_minus_one():
    assert build_example(ROWS).labels.tolist() == [1, 0, -1]


def test_split_pairs_reindexes_entities():
    parts = build_example(ROWS).split_pairs(2)
    assert list(map(get_start_words, parts)) == [[[0, 3], [0, 6]], [[3, 6]]]
