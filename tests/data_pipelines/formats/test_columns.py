import json
import re
import shlex

import pandas as pd
import pytest

from data_pipelines.errors import UserError
from data_pipelines.reading import ReadOptions, read_records
from relax.cli.main import parse_arguments
from tests.data_pipelines.reading import exports
from tests.data_pipelines.reading.exports import TAGGED, build_workbook, get_triples

TEXT = "Mira founded Quillby in Dunmarsh."
FOUNDED = [("Mira", "founded", "Quillby")]
LEFT = [("Lena", "left", "Acme")]
RECORD = {"text": TEXT, "head": {"start": 0, "end": 4}, "tail": {"start": 13, "end": 20}}


def remove_key(row, key):
    return {name: value for name, value in row.items() if name != key}


@pytest.mark.parametrize(
    "header", ["sentence,subject,predicate,object", "text,source,relation,target"]
)
def test_default_column_names_need_no_option(read_content, header):
    assert get_triples(read_content(f"{header}\n{TEXT},Mira,founded,Quillby")) == FOUNDED


def test_name_matches_across_a_no_break_space(read_content):
    (record,) = read_content("text,head,tail\nMira\xa0Roe founded Quillby.,Mira Roe,Quillby")
    assert record.offsets == ((0, 8), (17, 24))


def test_source_and_target_pass_through_beside_tags(read_content):
    (record,) = read_content(f"text,label,source,target\n{TAGGED},left,gazette,1")
    assert (get_triples([record]), record.extra) == (LEFT, {"source": "gazette", "target": "1"})


@pytest.mark.parametrize("key", ["label", "relation", "Predicate"])
def test_each_json_format_reads_each_label_key(read_content, key):
    assert get_triples(read_content([RECORD | {key: "founded"}])) == FOUNDED
    for row in (exports.build_opennre_row(), exports.TACRED, exports.FEWREL):
        assert get_triples(read_content([remove_key(row, "relation") | {key: "left"}])) == LEFT


@pytest.mark.parametrize(
    ("header", "cells", "role", "competing"),
    [
        ("text,head,tail,relation,label", "Mira,Quillby,founded,1", "label", "'relation'.*'label'"),
        ("text,head,tail,relation,label", "Mira,Quillby,,1", "label", "'relation'.*'label'"),
        ("text,head,tail,Label,label", "Mira,Quillby,a,b", "label", "'Label'.*'label'"),
        (
            "sentence,head,tail,text",
            "Mira,Quillby,Quillby hired Mira",
            "text",
            "'sentence'.*'text'",
        ),
        ("text,head,tail,object", "Mira,Quillby,Dunmarsh", "tail", "'tail'.*'object'"),
        (
            "text,head,tail,head_start,head_offset",
            "Mira,Quillby,0,1",
            "head_start",
            "'head_offset'",
        ),
    ],
)
def test_competing_columns_are_rejected_even_with_skip_bad_rows(
    read_content, header, cells, role, competing
):
    with pytest.raises(UserError, match=f"data:2: both.*{competing}.*--columns={role}="):
        read_content(f"{header}\n{TEXT},{cells}\n", skip_bad_rows=True)


@pytest.mark.parametrize(
    "content",
    [
        f"text,head,tail,relation,label\n{TEXT},Mira,Quillby,founded,Founded",
        f"text,head,tail,label,e1,e2\n{TEXT},Mira,Quillby,founded,Q1,Q2",
        f"sentence,head,tail,label,text\n{TEXT},Mira,Quillby,founded,Mira was born. {TEXT}",
        f"sentence,label,text\n{TEXT},founded,<e1>Mira</e1> founded <e2>Quillby</e2>.",
    ],
)
def test_competing_columns_are_disambiguated_by_their_cells(read_content, content):
    assert get_triples(read_content(content)) == FOUNDED


def test_competing_label_keys_of_a_record_are_rejected(read_content):
    with pytest.raises(UserError, match="both 'relation' and 'predicate'"):
        read_content([RECORD | {"relation": "founded", "predicate": "owns"}])


def test_label_field_of_a_record_takes_precedence_with_a_warning(read_content, caplog):
    rows = [RECORD | {"label": "owns", "relation": "founded"}]
    assert read_content(rows)[0].label == "owns"
    assert "--columns=label=relation" in caplog.text


def test_columns_option_overrides_the_label_field_of_a_record(read_content):
    rows = [RECORD | {"label": "owns", "relation": "founded"}]
    assert get_triples(read_content(rows, columns="label=relation")) == FOUNDED


def test_triple_that_predict_writes_is_not_the_label(read_content):
    header = "text,head,tail,label,prediction,probability,subject,relation,object"
    rows = [f"{TEXT},Mira,Quillby,{label},owns,0.9,Quillby,owns,Mira" for label in ("founded", "")]
    assert [record.label for record in read_content("\n".join([header, *rows]))] == [
        "founded",
        None,
    ]


def test_row_with_no_label_and_an_unknown_column_gets_a_warning(read_content, caplog):
    read_content(f"text,head,tail,gold\n{TEXT},Mira,Quillby,founded")
    assert "data:2: the row has no label. If another column has it, pass --columns" in caplog.text


ENDS_CALLED_E1 = f"relation,term1,b1,e1,term2,b2,e2,sentence\nfounded,Mira,0,4,Quillby,13,20,{TEXT}"


def test_columns_option_overrides_a_default_name(read_content):
    columns = "head=term1,head_start=b1,head_end=e1,tail=term2,tail_start=b2,tail_end=e2"
    (record,) = read_content(ENDS_CALLED_E1, columns=columns)
    assert (get_triples([record]), record.extra) == (FOUNDED, {})


def test_missing_entity_names_the_columns_that_were_read(read_content):
    with pytest.raises(UserError, match="the head from 'e1' and the tail from 'e2'; --columns"):
        read_content(ENDS_CALLED_E1)


def test_columns_option_combines_with_default_names(read_content):
    content = f"text,subject,object,at,relation\n{exports.TEXT},Lena,Acme,32,left"
    assert get_triples(read_content(content, columns="tail_start=at")) == LEFT


def test_unselected_label_column_survives_conversion(read_content):
    content = f"text,relation,label,source_relation\n{TAGGED},hired,left,web"
    (record,) = read_content(content, columns="label=label")
    assert record.extra == {"source_source_relation": "hired", "source_relation": "web"}
    assert read_content([record.to_json()]) == [record]


@pytest.mark.parametrize("content", [f"text,gold\n{TAGGED},left", [{"text": TAGGED, "gold": "a"}]])
def test_columns_option_rejects_a_missing_column(read_content, content):
    with pytest.raises(UserError, match=r"label=glod, .* only \['text', 'gold'\]"):
        read_content(content, columns="label=glod")


@pytest.mark.parametrize(
    ("columns", "message"),
    [("lable=a", "one of text, label"), ("gold", "pairs such as"), ("head=a,tail=a", "'a' twice")],
)
def test_columns_option_rejects_an_invalid_value(columns, message):
    with pytest.raises(UserError, match=message):
        ReadOptions(columns=columns)


CHINESE_ROW = {"人物1": "Mira", "人物2": "Quillby", "关系": "founded", "文本": TEXT}
CHINESE_COLUMNS = {"head": "人物1", "tail": "人物2", "label": "关系", "text": "文本"}


@pytest.mark.parametrize(
    "content",
    [
        f"{','.join(CHINESE_ROW)}\n{','.join(CHINESE_ROW.values())}",
        build_workbook(Data=[list(CHINESE_ROW), list(CHINESE_ROW.values())]),
        [CHINESE_ROW],
        json.dumps({"train": [CHINESE_ROW]}),
    ],
    ids=["csv", "xlsx", "json_lines", "json_object"],
)
def test_columns_flag_applies_to_each_container(read_content, content):
    value = ",".join(f"{role}={name}" for role, name in CHINESE_COLUMNS.items())
    columns = parse_arguments(["convert", "-", f"--columns={value}"]).columns
    assert get_triples(read_content(content, columns=columns)) == FOUNDED


def test_columns_mapping_applies_to_a_dataframe():
    records = read_records(pd.DataFrame([CHINESE_ROW]), ReadOptions(columns=CHINESE_COLUMNS))
    assert get_triples(records) == FOUNDED


def test_advised_columns_flag_is_one_shell_argument(read_content, caplog):
    read_content([RECORD | {"label": "owns", "Relation ": "founded"}])
    advice = re.search(r"--columns=.*(?= selects it)", caplog.text)[0]
    assert shlex.split(advice) == ["--columns=label=Relation "]


def test_unselected_columns_do_not_replace_record_fields(read_content):
    content = f"sentence,relation,label,text\n{TAGGED},left,0,The article"
    (record,) = read_content(content, columns="label=relation")
    expected = {"label": "left", "text": exports.TEXT, "source_label": "0"}
    assert record.to_json().items() >= expected.items()


def test_entity_column_must_match_the_tags(read_content):
    with pytest.raises(UserError, match="the head is 'Acme', but its tags enclose 'Lena'"):
        read_content(f"sentence,head\n{TAGGED},Acme")


def test_name_without_offset_prefers_a_match_at_word_boundaries(read_content):
    row = {"sentence": "A firefighter saw the fire.", "head": "fire", "tail": "saw", "label": "x"}
    assert read_content([row])[0].offsets == ((22, 26), (14, 17))


def test_name_without_offset_must_occur_once(read_content):
    with pytest.raises(UserError, match="data:1: the tail 'Acme' occurs 2 times"):
        read_content([{"sentence": exports.TEXT, "head": "Lena", "tail": "Acme"}])
