import pytest

from data_pipelines.errors import UserError
from data_pipelines.reading import ReadOptions, read_records
from data_pipelines.text.language import detect_other_language, resolve_language

RUSSIAN = "Орлов родился в 1990 г. в г. Твери на ул. Садовой."  # noqa: RUF001
DOCUMENT = {
    "text": RUSSIAN,
    "entities": [
        {"id": 0, "label": "PER", "start_offset": 0, "end_offset": 5},
        {"id": 1, "label": "LOC", "start_offset": 29, "end_offset": 34},
    ],
    "relations": [{"from_id": 0, "to_id": 1, "type": "born_in"}],
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RUSSIAN, "ru"),
        ("Smoking causes cancer.", "en"),
        ("Die Firma wurde z. B. im letzten Jahr von einer Bank gekauft.", "de"),
    ],
)
def test_language_is_detected(text, expected):
    assert resolve_language(text) == expected


def test_short_text_gets_the_default_language():
    assert resolve_language("Орлов жил там.", default="uk") == "uk"


def test_override_is_normalized():
    assert resolve_language(RUSSIAN, "PT-br") == "pt"


def test_language_name_is_rejected():
    with pytest.raises(UserError, match=r"--language must be .* 'Russian'"):
        ReadOptions(language="Russian")


@pytest.mark.parametrize(("language", "sentence_count"), [("", 1), ("en", 3)])
def test_reader_splits_sentences_by_language(language, sentence_count):
    records = read_records([DOCUMENT], ReadOptions(language=language))
    assert {record.sentences_spanned for record in records} == {sentence_count}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RUSSIAN, "ru"),
        ("Der Sturm hat eine Flut verursacht.", "de"),
        ("La tormenta causó una inundación en la ciudad.", "es"),
        ("राम ने टाटा की स्थापना की।", "hi"),
    ],
)
def test_other_language_is_detected(text, expected):
    assert detect_other_language(text, "en") == expected


@pytest.mark.parametrize(
    "text",
    [
        "Imatinib inhibits BCR-ABL kinase.",
        "Pseudomonas aeruginosa induces necrotizing fasciitis",
        "Café au lait macules indicate neurofibromatosis.",
        "kubectl restarts nginx pods",
        "12 + 30",
        "",
    ],
)
def test_english_jargon_is_not_another_language(text):
    assert detect_other_language(text, "en") == ""


def test_english_is_another_language_for_a_russian_model():
    assert detect_other_language("The storm caused a flood in the old town.", "ru") == "en"
