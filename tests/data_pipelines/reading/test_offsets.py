import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.errors import UserError
from data_pipelines.reading import ReadOptions, read_records
from tests.data_pipelines.reading import exports
from tests.data_pipelines.reading.exports import (
    HEAD,
    TAIL,
    TEXT,
    TOKENS,
    build_opennre_row,
    get_triples,
)

LENGTH_FUNCTIONS = {
    "characters": len,
    "utf-16": lambda text: len(text.encode("utf-16-le")) // 2,
    "bytes": lambda text: len(text.encode()),
    "tokens": lambda text: len(text.split()),
}
WORDS = st.lists(st.text("abé漢😀.", min_size=1, max_size=4), max_size=3)


@given(
    st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=4),
    st.sampled_from(list(LENGTH_FUNCTIONS)),
    st.sampled_from([(0, 0), (0, -1), (1, 0), (1, 1)]),
)
def test_each_convention_gives_the_same_spans(contexts, unit, shifts):
    rows, expected = [], []
    for before, between in contexts:
        text = " ".join([*before, "Acme", *between, "Lena Roe", "!"])
        spans = [(text.index(name), text.index(name) + len(name)) for name in ("Lena Roe", "Acme")]
        get_length = LENGTH_FUNCTIONS[unit]
        offsets = [
            [get_length(text[:start]) + shifts[0], get_length(text[:end]) + shifts[1]]
            for start, end in spans
        ]
        rows.append(build_opennre_row(text, *offsets, names=("Lena Roe", "Acme")))
        expected.append(tuple(spans))
    assert [record.offsets for record in read_records(rows)] == expected


def test_row_with_a_minority_convention_is_the_row_error(read_content):
    rows = [build_opennre_row(TOKENS, (3, 3), (8, 8))] + [
        build_opennre_row(TOKENS, (3, 4), (8, 9))
    ] * 3
    with pytest.raises(
        UserError, match=r"data:1: .*'Lena'.* alone matches tokens, from 0, end incl"
    ):
        read_content(rows)
    assert [record.id for record in read_content(rows, skip_bad_rows=True)] == ["2", "3", "4"]


def test_list_may_mix_token_and_character_formats():
    for rows in ([exports.DOCCANO, exports.TACRED], [exports.TACRED, exports.DOCCANO]):
        assert get_triples(read_records(rows)) == [("Lena", "left", "Acme")] * 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (build_opennre_row(head=(17, 21)), "'Lena' has the offsets 17 to 21, which is 'na \\('"),
        (exports.TACRED | {"obj_end": 10}, "out of range for a text of 10 tokens"),
        (exports.TACRED | {"obj_start": -1}, "out of range for a text of 10 tokens"),
        (exports.SPERT | {"relations": [{"type": "x", "head": -1, "tail": 0}]}, "no entity has"),
        (exports.DOCCANO | {"entities": exports.DOCCANO["entities"] * 2}, "two entities have"),
    ],
)
def test_offsets_that_match_no_convention_are_rejected(read_content, row, message):
    with pytest.raises(UserError, match=message):
        read_content([row])


TACRED_TOKENS = ["Mira", "Tolland", "founded", "Quillby", "Works", "in", "Dunmarsh", "."]
TAGS = ["PERSON", "PERSON", "O", "ORGANIZATION", "ORGANIZATION", "O", "LOCATION", "O"]
FOUNDED = ("Mira Tolland", "founded", "Quillby Works")


def build_tacred_row(ends, **changes):
    shift = ends == "exclusive"
    offsets = {"subj_start": 0, "subj_end": 1 + shift, "obj_start": 3, "obj_end": 4 + shift}
    return {"token": TACRED_TOKENS, **offsets, "relation": "founded"} | changes


@pytest.mark.parametrize(
    ("ends", "evidence"),
    [
        ("inclusive", {"stanford_ner": TAGS}),
        ("exclusive", {"stanford_ner": TAGS}),
        ("inclusive", {"stanford_head": [2, 3, 0, 5, 3, 7, 3, 3]}),
        ("exclusive", {"stanford_head": [1, 2, -1, 4, 2, 6, 2, 2]}),
        ("inclusive", {"subj_start": 6, "subj_end": 6}),
        ("exclusive", {"token": TACRED_TOKENS[:5]}),
        ("exclusive", {"token": ["Mira", "Tolland", ",", "Quillby", "Works", "."]}),
        ("exclusive", {"relation": 1, "subj_type": 1, "obj_type": 0}),
        ("inclusive", {"relation": 1, "subj_type": 1, "obj_type": 0, "stanford_ner": TAGS}),
    ],
)
def test_tacred_ends_are_inferred_from_any_row(read_content, ends, evidence):
    rows = [build_tacred_row(ends), build_tacred_row(ends, **evidence)]
    assert get_triples(read_content(rows, label_names="no_relation,founded"))[0] == FOUNDED


@pytest.mark.parametrize("ends", ["inclusive", "exclusive"])
def test_tacred_without_evidence_needs_the_offsets_option(read_content, ends):
    rows = [build_tacred_row(ends)] * 2
    with pytest.raises(UserError, match=r"^\S+data:1: .*--offsets=inclusive.*--offsets=exclusive"):
        read_content(rows, skip_bad_rows=True)
    assert get_triples(read_content(rows, offsets=ends)) == [FOUNDED] * 2


def test_tacred_with_conflicting_evidence_is_rejected(read_content):
    rows = [build_tacred_row(ends, stanford_ner=TAGS) for ends in ("inclusive", "exclusive")]
    with pytest.raises(UserError, match="match two conventions"):
        read_content(rows)


def test_one_invalid_tacred_row_does_not_change_the_ends(read_content):
    rows = [build_tacred_row("inclusive", stanford_ner=TAGS)] * 5
    invalid = build_tacred_row("inclusive", obj_end=8)
    assert get_triples(read_content([invalid, *rows], skip_bad_rows=True)) == [FOUNDED] * 5


def build_utf16_row(text, head, tail):
    row = exports.build_doccano_row(text, {head: "A", tail: "B"}, [(head, "r", tail)])
    for entity in row["entities"]:
        for key in ("start_offset", "end_offset"):
            entity[key] = LENGTH_FUNCTIONS["utf-16"](text[: entity[key]])
    return row


CHINESE = build_utf16_row("好消息🎉🎉林若溪创办了青禾书局。下月开业", "林若溪", "青禾书局")


def test_doccano_that_matches_two_units_is_rejected(read_content):
    with pytest.raises(
        UserError, match=r"data:1: .*--offsets=utf16 gives \['林若溪', '青禾书局'\]"
    ):
        read_content([CHINESE], skip_bad_rows=True)


@pytest.mark.parametrize(
    ("unit", "expected"),
    [("utf16", ("林若溪", "r", "青禾书局")), ("characters", ("溪创办", "r", "书局。下"))],
)
def test_offsets_option_selects_the_unit(read_content, unit, expected):
    assert get_triples(read_content([CHINESE], offsets=unit)) == [expected]


def test_later_doccano_row_determines_the_unit(read_content):
    rows = [CHINESE, build_utf16_row("🎉 Lena left Acme today", "Lena", "Acme")]
    assert get_triples(read_content(rows)) == [("林若溪", "r", "青禾书局"), ("Lena", "r", "Acme")]


@pytest.mark.parametrize("offsets", ["open", "inclusive,exclusive", "utf8,tokens"])
def test_offsets_option_rejects_unknown_and_contradictory_terms(offsets):
    with pytest.raises(UserError, match="must list at most one of each"):
        ReadOptions(offsets=offsets)


def test_utf16_offsets_are_detected_after_the_sample(read_content):
    shifted = [(start + 3, end + 3) for start, end in (HEAD, TAIL)]
    rows = [exports.build_label_studio_task()] * 600
    rows.append(exports.build_label_studio_task(f"😀 {TEXT}", *shifted))
    assert set(get_triples(read_content(rows))) == {("Lena", "left", "Acme")}


@pytest.mark.parametrize("shift", [2, 3], ids=["characters", "utf16"])
def test_word_boundaries_determine_the_unit_of_unnamed_entities(read_content, shift):
    entities = [
        entity | {key: entity[key] + shift for key in ("start_offset", "end_offset")}
        for entity in exports.DOCCANO["entities"]
    ]
    row = exports.DOCCANO | {"text": f"😀 {TEXT}", "entities": entities}
    assert get_triples(read_content([row])) == [("Lena", "left", "Acme")]


def build_table_row(text, *offsets):
    names = ("head_start", "head_end", "tail_start", "tail_end")
    return {"text": text, "label": "x", **dict(zip(names, offsets, strict=True))}


INCLUSIVE_ROW = build_table_row("Ann is at Acme now", 0, 2, 10, 13)


def test_unnamed_entities_that_mostly_split_words_are_rejected(read_content):
    with pytest.raises(UserError, match=r"\['An', 'Acm'\].*end inclusive.*\['Ann', 'Acme'\]"):
        read_content([INCLUSIVE_ROW])


def test_advised_offsets_options_give_the_quoted_entities_in_order(read_content):
    with pytest.raises(UserError) as error:
        read_content([INCLUSIVE_ROW])
    options = re.findall(r"--offsets=([\w,]+\w)", str(error.value))
    assert options == ["characters,exclusive,from0", "characters,inclusive,from0"]
    actual = [get_triples(read_content([INCLUSIVE_ROW], offsets=option)) for option in options]
    assert actual == [[("An", "x", "Acm")], [("Ann", "x", "Acme")]]


def test_entities_may_split_words_if_no_convention_avoids_it(read_content):
    row = build_table_row("A fireplace here", 2, 6, 6, 11)
    assert get_triples(read_content([row])) == [("fire", "x", "place")]


def test_word_boundaries_determine_the_unit_of_a_table(read_content):
    row = build_table_row("😀 Иван и Анна тут", 3, 7, 10, 14)
    assert get_triples(read_content([row])) == [("Иван", "x", "Анна")]


@pytest.mark.parametrize(
    ("text", "head", "tail"),
    [
        ("이건희는 삼성을 이끌었다.", "이건희", "삼성"),
        ("Jobs가 Apple을 설립했다.", "Jobs", "Apple"),
        ("🎉 정주영이 현대를 설립했다.", "정주영", "현대"),
        ("נסענו מחיפה לעכו היום", "חיפה", "עכו"),
        ("سافر وخالد لمصر اليوم", "خالد", "مصر"),
        ("สมชายๆ กรุงเทพฯ วันนี้", "สมชาย", "กรุงเทพ"),
    ],
    ids=["korean", "korean_latin", "korean_emoji", "hebrew", "arabic", "thai"],
)
def test_attached_particles_are_not_evidence_of_shifted_offsets(read_content, text, head, tail):
    assert get_triples(read_content([build_utf16_row(text, head, tail)])) == [(head, "r", tail)]


def test_korean_with_inclusive_ends_is_rejected(read_content):
    with pytest.raises(UserError, match=r"\['이건', '삼'\].*\['이건희', '삼성'\]"):
        read_content([build_table_row("이건희는 삼성을 이끌었다.", 0, 2, 5, 6)])
