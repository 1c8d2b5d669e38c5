import pytest

from data_pipelines.reading import RecordReader


@pytest.mark.parametrize(
    "content",
    [
        "1\tA b(e1,e2)\n2\tOther\n",
        "1   A b(e1,e2)\r\n\r\n2 Other",
        'ID,Label\n1,"A b(e1,e2)"\n,\n2,Other\n',
        "1,A b(e1,e2)\n2, Other\n",
        "Answers of run 4\n\nrow\tanswer\n1\tA b(e1,e2)\n2\tOther\n",
        '"1";"A b(e1,e2)"\n2;Other;\n',
    ],
)
def test_separators_and_headers_give_equal_labels(tmp_path, content):
    (tmp_path / "data").write_bytes(content.encode())
    records = RecordReader(tmp_path / "data", takes_answers=True)
    assert [(record.id, record.label) for record in records] == [
        ("1", "A b(e1,e2)"),
        ("2", "Other"),
    ]
