import gzip
import json

import pytest

from data_pipelines.errors import UserError
from data_pipelines.io.containers import ContainerRules, open_container
from data_pipelines.io.tables import TableRules, detect_dialect
from tests.data_pipelines.reading.exports import build_opennre_row, build_workbook, get_triples

TABLE_RULES = TableRules(lambda cells: "city" in cells, str.isupper, list, "`city` column")
RULES = ContainerRules(TABLE_RULES, lambda head, _: detect_dialect(head, TABLE_RULES), bool)


@pytest.mark.parametrize(
    ("content", "is_table"),
    [
        (b"Title\ncity;code\nOslo;NO\n", True),
        (gzip.compress(b"city\tcode\nOslo\tNO\n"), True),
        (build_workbook(Data=[["city", "code"], ["Oslo", "NO"]]), True),
        (b'{"city": "Oslo", "code": "NO"}\n', False),
    ],
    ids=["csv", "gzipped_tsv", "xlsx", "json"],
)
def test_rows_are_read_with_the_rules_of_the_caller(tmp_path, content, is_table):
    (tmp_path / "data").write_bytes(content)
    with open_container(tmp_path / "data", "", RULES) as container:
        assert [row.value for row in container.rows] == [{"city": "Oslo", "code": "NO"}]
        assert container.is_table == is_table


def test_header_below_a_data_line_does_not_make_a_table(tmp_path):
    content = "DATA\ncity,code\n" * 10_000
    (tmp_path / "data").write_text(content)
    with open_container(tmp_path / "data", "", RULES) as container:
        assert container.read_text() == content


@pytest.fixture(scope="module")
def unclosed_array():
    """A JSON array with one row per line, larger than the read buffer, without its last line."""
    return "[\n" + ",\n".join(json.dumps(build_opennre_row() | {"id": n}) for n in range(6000))


def test_large_json_array_keeps_its_order_and_line_numbers(read_content, unclosed_array):
    records = read_content(unclosed_array + "\n]")
    assert [record.id for record in records] == list(range(6000))
    assert records[-1].origin.endswith("data:6001 (item 6000)")


def test_unclosed_json_array_is_rejected_at_its_last_line(read_content, unclosed_array):
    with pytest.raises(UserError, match=r"data:6001 .*expected ','"):
        read_content(unclosed_array)


def test_json_item_size_is_limited(read_content):
    with pytest.raises(UserError, match="longer than 16,000,000"):
        read_content('[{"text": "' + "x" * 17_000_000)


def test_compression_ratio_is_limited(read_content):
    with pytest.raises(UserError, match="decompresses to more than 500 times"):
        read_content(gzip.compress(b" " * 10**7))


CP1252_TABLE = "sentence;relation\n<e1>Zoë</e1> <e2>b</e2>;x\n".encode("cp1252")


def test_legacy_encoding_is_rejected_by_default(read_content):
    with pytest.raises(UserError, match=r"data:2: .*--encoding=cp1252"):
        read_content(CP1252_TABLE)


def test_encoding_option_reads_a_legacy_encoding(read_content):
    assert get_triples(read_content(CP1252_TABLE, encoding="cp1252")) == [("Zoë", "x", "b")]
