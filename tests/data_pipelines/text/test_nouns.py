import pytest

from data_pipelines.reading import read_records
from data_pipelines.text.nouns import find_noun_phrases


def get_noun_phrases(text):
    return [text[start:end] for start, end in find_noun_phrases(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Stress causes headaches.", ["Stress", "headaches"]),
        ("Some germs cause a fever.", ["germs", "fever"]),
        ("Statins cause muscle pain.", ["Statins", "muscle pain"]),
        ("Opioids cause constipation.", ["Opioids", "constipation"]),
        ("Greenhouse gases cause warming.", ["Greenhouse gases", "warming"]),
        ("mRNA vaccines cause fever in some patients.", ["mRNA vaccines", "fever", "patients"]),
        ("Obesity often causes diabetes.", ["Obesity", "diabetes"]),
        ("Alcohol causes more deaths.", ["Alcohol", "deaths"]),
        ("Smoking causes 400 deaths.", ["Smoking", "deaths"]),
        ("Smoking and alcohol cause cancer.", ["Smoking", "alcohol", "cancer"]),
        ("Exposure to chemicals causes cancer.", ["Exposure", "chemicals", "cancer"]),
        ("Smoking can also cause cancer.", ["Smoking", "cancer"]),
        ("Asbestos is known to cause cancer.", ["Asbestos", "cancer"]),
        ("Studies show that it causes cancer.", ["Studies", "cancer"]),
        ("Smoking damages the lungs and causes cancer.", ["Smoking", "lungs", "cancer"]),
        ("Smoking results in cancer.", ["Smoking", "cancer"]),
        ("Price increases cause inflation.", ["Price increases", "inflation"]),
        ("Water pipes cause floods.", ["Water pipes", "floods"]),
    ],
)
def test_verb_is_excluded(text, expected):
    assert get_noun_phrases(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The root cause analysis failed.", ["root cause analysis"]),
        ("The causes of cancer vary.", ["causes", "cancer"]),
        ("Water pipes in old houses", ["Water pipes", "houses"]),
    ],
)
def test_noun_with_a_verb_form_is_included(text, expected):
    assert get_noun_phrases(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Deforestation causes flooding.", ["Deforestation", "flooding"]),
        ("Flooding causes damage.", ["Flooding", "damage"]),
        ("Rain causes erosion and flooding.", ["Rain", "erosion", "flooding"]),
        ("The river is flooding.", ["river"]),
    ],
)
def test_gerund_is_a_noun_as_subject_or_object(text, expected):
    assert get_noun_phrases(text) == expected


@pytest.mark.parametrize(
    "term",
    [
        *("Alzheimer's disease", "Crohn\u2019s disease", "Graves' disease"),
        *("Type 2 diabetes", "stage IV cancer", "hepatitis A", "chromosome 21"),
        *("inflam-\nmation", "inflam-\r\n  mation", "inflam\u00ad\nmation"),
    ],
)
def test_term_is_one_phrase(term):
    assert get_noun_phrases(f"{term} causes fatigue.") == [term, "fatigue"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "The burst has been caused by water hammer pressure in an old pipe.",
            ["burst", "water hammer pressure", "pipe"],
        ),
        ("Somebody counted the water pipes.", ["water pipes"]),
        ("", []),
    ],
)
def test_phrase_is_a_run_of_nouns(text, expected):
    assert get_noun_phrases(text) == expected


def test_hyphenated_verb_is_excluded():
    assert get_noun_phrases("The fever was cau-\nsed by a virus.") == ["fever", "virus"]


@pytest.mark.parametrize("cells", [["morphine", "nausea"], ["aspirin", "bleeding"]])
def test_tab_separates_phrases(cells):
    assert get_noun_phrases("\t".join(cells)) == cells


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("COVID-19 causes pneumonia.", ["COVID-19", "pneumonia"]),
        ("H5N1 causes fever.", ["H5N1", "fever"]),
        ("HIV causes AIDS.", ["HIV", "AIDS"]),
        ("SMOKING CAUSES CANCER.", ["SMOKING", "CANCER"]),
        ("O'Brien wrote SMOKING CAUSES CANCER on it.", ["O'Brien", "SMOKING", "CANCER"]),
        ("Smoking Causes Cancer", ["Smoking", "Cancer"]),
        ("The cafe\u0301 sold cre\u0300me.", ["cafe\u0301", "cre\u0300me"]),
        ("The infec\u00adtion cau\u00adsed a fe\u00adver.", ["infec\u00adtion", "fe\u00adver"]),
        ("Dr. Lee's drug doesn't cause pain.", ["Dr. Lee", "drug", "pain"]),
        ("The storm, i.e. bad weather, caused a flood.", ["storm", "weather", "flood"]),
        ("It kills pests, e.g. mice etc. (see Fig. 3).", ["pests", "mice"]),
        ("E. coli causes diarrhea in the U.S.", ["E. coli", "diarrhea", "U.S."]),
        ("It lacks vitamin C.", ["vitamin C"]),
        ("He ate a fig.", ["fig"]),
        ("The air-tight box held 10mg in the 1990s.", ["box"]),
        ("She was in a drug-induced coma.", ["drug", "coma"]),
        ("The x-ray is at https://example.org/scan.", ["x-ray"]),
    ],
)
def test_names_and_abbreviations_are_not_split(text, expected):
    assert get_noun_phrases(text) == expected


def test_most_semeval_entities_match_exactly(shared):
    match_count = 0
    for record in read_records(shared / "semeval" / "TRAIN_FILE.TXT"):
        spans = find_noun_phrases(record.text)
        match_count += sum((span.start, span.end) in spans for span in (record.head, record.tail))
    assert match_count / 16_000 > 0.774
