import json

import pytest

from data_pipelines.errors import UserError
from tests.data_pipelines.reading.exports import (
    TACRED,
    TAGGED,
    TEXT,
    build_opennre_row,
    build_workbook,
)

INVALID_ROW = build_opennre_row(head=(0, 99))
SHEET = [["sentence", "relation"], [TAGGED, "left"]]
SPLIT_FILES = {
    "sheets": build_workbook(Train=SHEET, Validation=SHEET),
    "keys": json.dumps({"train": [TACRED], "val": [TACRED]}),
}
LEADING_ERRORS = {
    "json": [{"version": 2}, build_opennre_row()],
    "table": "text,label\n" + f"{TEXT},x\n" * 600 + f"{TAGGED},left",
    "tagged": f"My corpus, version 2\n{TAGGED}",
}


@pytest.mark.parametrize("name", SPLIT_FILES)
def test_sheets_and_keys_name_splits(read_content, name):
    assert [record.extra["split"] for record in read_content(SPLIT_FILES[name])] == ["train", "dev"]


@pytest.mark.parametrize("name", SPLIT_FILES)
def test_split_option_selects_one_split(read_content, name):
    records = read_content(SPLIT_FILES[name], split="dev")
    assert [record.extra["split"] for record in records] == ["dev"]


def test_group_by_reads_a_nested_field(read_content):
    (record,) = read_content([build_opennre_row() | {"meta": {"Paper": 7}}], group_by="meta.paper")
    assert record.extra["document"] == 7


def test_error_lists_the_first_20_invalid_rows(read_content):
    with pytest.raises(UserError, match="25 rows are invalid") as error:
        read_content([build_opennre_row()] + [INVALID_ROW] * 25)
    listed = [number for number in range(1, 27) if f"data:{number}:" in str(error.value)]
    assert listed == list(range(2, 22))


def test_error_lists_each_cause_once_if_no_row_is_valid(read_content):
    rows = [build_opennre_row(relation=number) for number in range(30)] + [INVALID_ROW]
    with pytest.raises(UserError, match="31 rows are invalid, and none is valid") as error:
        read_content(rows)
    _, first, second = str(error.value).splitlines()
    assert "data:1: the label 0 is a number" in first
    assert "data:31: the entity 'Lena'" in second
    assert "--skip_bad_rows" not in str(error.value)


@pytest.mark.parametrize("name", LEADING_ERRORS)
def test_error_in_leading_rows_advises_skip_bad_rows(read_content, name):
    with pytest.raises(UserError, match="--skip_bad_rows would skip"):
        read_content(LEADING_ERRORS[name])


@pytest.mark.parametrize("name", LEADING_ERRORS)
def test_skip_bad_rows_skips_leading_rows(read_content, name):
    assert len(read_content(LEADING_ERRORS[name], skip_bad_rows=True)) == 1
