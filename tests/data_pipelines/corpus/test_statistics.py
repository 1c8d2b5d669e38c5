from data_pipelines.corpus.statistics import CorpusStatistics
from data_pipelines.reading import read_records
from data_pipelines.schema.label_set import LabelSet
from tests.support import make_pair


def make_typed_record(head_type, tail_type, label=None):
    row = make_pair("Ina met Pell.", "Ina", "Pell", label=label)
    row["head"]["type"], row["tail"]["type"] = head_type, tail_type
    return next(read_records([row]))


def test_label_set_allows_only_the_entity_types_of_training():
    training = [("PER", "ORG", "works_for(e1,e2)"), ("ORG", "PER", "employs(e1,e2)")]
    label_set = CorpusStatistics(make_typed_record(*row) for row in training).build_label_set()
    label_set = LabelSet.from_json(label_set.to_json())
    record = make_typed_record("ORG", "PER")
    assert not label_set.allows("works_for(e1,e2)", record)
    assert label_set.allows("works_for(e2,e1)", record)
    assert label_set.allows("no_relation", record)
