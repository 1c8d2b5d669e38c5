from data_pipelines.corpus.splits import hold_out
from data_pipelines.reading import read_records
from tests.support import make_pair


def test_hold_out_does_not_split_documents():
    rows = [
        make_pair(f"a b {index}", "a", "b", label="AB"[index % 2], document=index // 5)
        for index in range(200)
    ]
    train, held_out = hold_out(list(read_records(rows)))
    assert len(held_out) == 20
    train_documents = {record.extra["document"] for record in train}
    assert train_documents.isdisjoint(record.extra["document"] for record in held_out)
