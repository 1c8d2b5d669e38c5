import pytest

from data_pipelines.errors import UserError
from tests.data_pipelines.reading.exports import (
    DEEPKE,
    EXPECTED_PAIRS,
    TAGGED,
    TEXT,
    build_workbook,
    get_related_pairs,
    get_triples,
)


@pytest.mark.parametrize(
    "content",
    [
        f"sentence,relation\n{TAGGED},left\n",
        f'sep=;\r\nMy labels;\r\n;\r\nLabel; Text\r\nleft; "{TAGGED}"\r\n;\r\n'.encode("utf-8-sig"),
        f"\tSentence\tRelation\n0\t{TAGGED}\tleft\n".encode("utf-16"),
        f"sentence,relation,head,head_offset,tail,tail_offset\n{TEXT},left,Lena,15.0,Acme,32",
        f"Text|Subject|Object|Object Start|Relation\n{TEXT}|Lena|Acme|32|left",
        build_workbook(Data=[["Labels"], [], list(DEEPKE), [], list(DEEPKE.values())]),
    ],
    ids=["csv", "excel_csv", "pandas_tsv", "float_offset", "pipes", "xlsx_with_title"],
)
def test_dialects_give_equal_records(read_content, content):
    assert get_related_pairs(read_content(content)) == EXPECTED_PAIRS


def test_quoted_cell_keeps_separators_quotes_and_line_breaks(read_content):
    content = 'sentence,relation\n"<e1>A</e1>, ""b""\n<e2>c</e2>","per:a,b(e1,e2)"\n'
    (record,) = read_content(content)
    assert (record.text, record.label) == ('A, "b"\nc', "per:a,b(e1,e2)")


def test_tsv_cell_may_start_with_a_quotation_mark(read_content):
    content = 'text\tlabel\n"Go," <e1>A</e1> <e2>b</e2>\tx\n<e1>c</e1> <e2>d</e2>\ty\n'
    first, second = read_content(content)
    assert (first.text, second.label) == ('"Go," A b', "y")


def test_quotation_marks_do_not_join_tsv_rows(read_content):
    rows = 'x\t"<e1>A</e1> <e2>b</e2>\ny\t<e1>c</e1> <e2>d</e2>"\n'
    assert [record.text for record in read_content("label\ttext\n" + rows)] == ['"A b', 'c d"']


def test_cell_beyond_the_last_column_is_rejected(read_content):
    with pytest.raises(UserError, match="data:2: 'left' is beyond the last column"):
        read_content("sentence,relation\n<e1>A</e1> <e2>b</e2>, c,left\n")


def test_cell_keeps_the_whitespace_that_its_offsets_count(read_content):
    header = "text,label,head_start,head_end,tail_start,tail_end\n"
    rows = ' Ann at Acme,a(e1,e2),1,4,8,12\n"Hi.\r\nAnn at Acme",b,5,8,12,16\n'
    expected = [("Ann", "a(e1,e2)", "Acme"), ("Ann", "b", "Acme")]
    assert get_triples(read_content(header + rows)) == expected


def test_sheet_without_header_is_skipped_with_a_warning(read_content, caplog):
    read_content(build_workbook(train=[["sentence"], [TAGGED]], test=[["sentences"], [TAGGED]]))
    assert "[test] is skipped" in caplog.text
