import pytest

from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.errors import UserError
from data_pipelines.reading import ReadOptions, RecordReader, read_records
from data_pipelines.schema.pair_rule import PairRule
from tests.data_pipelines.reading.exports import build_doccano_row, get_triples

TEXT = "Lena joined Yes! Radio in May. She met Omar there. It rained. Oslo was far."
ENTITIES = {"Lena": "PER", "Yes! Radio": "ORG", "Omar": "PER", "Oslo": "LOC"}
JOINED = ("Lena", "joined", "Yes! Radio")
TWO_SENTENCE_RULE = PairRule(frozenset([("per", "org")]), 2)


def test_unannotated_pair_of_a_sentence_gets_the_null_label(read_content):
    records = read_content([build_doccano_row(TEXT, ENTITIES, [JOINED, JOINED])])
    assert [record.label for record in records] == ["joined", "no_relation"]


def test_sentence_is_not_split_within_an_entity(read_content):
    records = read_content([build_doccano_row(TEXT, ENTITIES, [JOINED])])
    assert {record.text for record in records} == {"Lena joined Yes! Radio in May."}


def test_relations_determine_the_sentence_span(read_content):
    records = read_content(
        [build_doccano_row(TEXT, ENTITIES, [JOINED, ("Omar", "joined", "Yes! Radio")])]
    )
    assert CorpusStatistics(records).build_label_set().rule == TWO_SENTENCE_RULE
    assert len(records) == 6


def test_relation_beyond_max_sentence_span_is_kept():
    distant = ("Lena", "joined", "Oslo")
    records = list(
        RecordReader([build_doccano_row(TEXT, ENTITIES, [distant])], max_sentence_span=2)
    )
    assert get_triples(records) == [distant]
    assert len(records) == 7
    assert CorpusStatistics(records).count_outside_rule(TWO_SENTENCE_RULE) == 1


def test_symmetric_relation_has_both_orders_and_counts_once(read_content):
    records = read_content([build_doccano_row(TEXT, ENTITIES, [JOINED])], symmetric="x,Joined")
    assert get_triples(records) == [JOINED, JOINED[::-1]]
    assert CorpusStatistics(records).relation_count == 1


def test_entity_count_per_sentence_is_limited(read_content):
    entities = {f"n{number:03}": "X" for number in range(301)}
    with pytest.raises(UserError, match="301 entities, and the limit is 300"):
        read_content([build_doccano_row(" ".join(entities), entities)])


def test_documents_without_relations_get_a_warning(read_content, caplog):
    read_content([build_doccano_row(TEXT, ENTITIES, [JOINED]), build_doccano_row(TEXT, ENTITIES)])
    assert "with entities but no relation: 1 of 2." in caplog.text


def test_conll04_has_its_known_pair_counts(shared):
    path = shared / "formats/conll04.json"
    train = CorpusStatistics(read_records(path, ReadOptions(split="train")))
    test = CorpusStatistics(read_records(path, ReadOptions(split="test")))
    assert test.category_counts.total() == 3822
    assert test.relation_count + test.count_unrelated(train.build_label_set().rule) == 1900
