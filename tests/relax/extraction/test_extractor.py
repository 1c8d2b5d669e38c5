"""Which pairs and relations the extractor reports, with tiny models that have random weights."""

from dataclasses import replace
from itertools import count, islice

import pytest

from data_pipelines.reading.texts import read_texts
from data_pipelines.schema.pair_rule import PairRule
from relax import UserError
from relax.extraction.extractor import Extractor, get_finder_texts
from relax.extraction.triples import Extraction
from relax.model import Model
from tests.support import LABELS, NARROW, build_tiny_model

NOUN_LABELS = replace(LABELS, relates_nouns=True)
PEOPLE = PairRule(frozenset({("per", "org"), ("org", "per"), ("per", "per")}))
NOUNS = ["storm", "flood", "heater", "fire", "bridge", "truck", "engine", "window", "garden"]
GERMAN = "Der Sturm hat eine Flut in der Stadt verursacht."
TRANSCRIPT = " ".join(f"and then the {noun} was near" for noun in NOUNS * 11)


@pytest.fixture(scope="module")
def marker_model():
    return build_tiny_model(NARROW, NOUN_LABELS)


@pytest.fixture
def replace_labels(marker_model):
    """Returns a function that copies the model with some fields of its label set replaced."""

    def copy_model(**fields):
        return Model(replace(marker_model.predictor, label_set=replace(NOUN_LABELS, **fields)))

    return copy_model


def get_pairs(model, text, entities="nouns", **options):
    """Returns each reported pair as "first second", in text order."""
    triples = model.extract(text, entities, threshold=0, **options)
    pairs = (sorted((t.subject, t.object), key=lambda entity: entity.start) for t in triples)
    return [f"{first} {second}" for first, second in pairs]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We bought apples, pears, nails, ropes, lamps and cups.", []),
        ("We bought red apples, two pears, and a large lamp.", []),
        ('We bought "apples"; "pears"; "nails".', []),
        ("Storms and floods cause damage.", ["Storms damage", "floods damage"]),
        ("The box holds apples or pears.", ["box apples", "box pears"]),
        ("When it felt the storm, the bridge fell.", ["storm bridge"]),
        ("After the storm, floods and fires came.", ["storm floods", "storm fires"]),
    ],
)
def test_list_items_are_not_paired(marker_model, text, expected):
    assert get_pairs(marker_model, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ann, Bob and Cy came.", []),
        ("Ann and Bob married.", ["Ann Bob"]),
        ("It is in Austin, Texas, USA.", ["Austin Texas", "Austin USA", "Texas USA"]),
        ("Ann, Acme and Bob came.", ["Ann Acme", "Ann Bob", "Acme Bob"]),
    ],
)
def test_list_of_names_needs_three_items_of_one_type(replace_labels, text, expected):
    names = {"Ann": "PER", "Bob": "PER", "Cy": "PER", "Acme": "ORG"}
    names |= dict.fromkeys(("Austin", "Texas", "USA"), "LOC")
    assert get_pairs(replace_labels(relates_nouns=False), text, names) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("They include fever, cough, loss of smell and fatigue.", ["loss smell"]),
        ("He had fever, pain in the chest, nausea and fatigue.", ["pain chest"]),
        ("He had fever, cough and loss of smell.", ["loss smell"]),
        ("They include loss of smell, fever and pain in the chest.", ["loss smell", "pain chest"]),
        ("It is a box of apples, pears and cups.", ["box apples", "box pears", "box cups"]),
        ("We put apples, pears and cups in a box.", ["apples box", "pears box", "cups box"]),
    ],
)
def test_list_item_may_have_a_preposition(marker_model, text, expected):
    assert get_pairs(marker_model, text) == expected


def test_list_items_may_have_a_symmetric_relation(replace_labels):
    model = replace_labels(symmetric=("component-whole",))
    (triple,) = model.extract("We saw apples and pears.", "nouns", threshold=0)
    assert triple.relation == "Component-Whole"


def test_model_trained_on_documents_scores_list_items(replace_labels):
    model = replace_labels(entity_types=("",))
    assert get_pairs(model, "We saw apples and pears.") == ["apples pears"]


def test_name_is_not_related_to_itself(marker_model):
    pairs = get_pairs(marker_model, "ACME sued Bob after Acme grew.", {"acme": "", "Bob": ""})
    assert pairs == ["ACME Bob", "Bob Acme"]


def test_same_name_with_two_types_is_paired(marker_model):
    spans = [{"start": 0, "end": 4, "type": "PER"}, {"start": 13, "end": 17, "type": "ORG"}]
    assert get_pairs(marker_model, "Ford founded Ford.", spans) == ["Ford Ford"]


@pytest.mark.parametrize("relation", ["Cause-Effect", "Component-Whole"])
@pytest.mark.parametrize("text", ["Ann joined Acme.", "Acme hired Ann."])
def test_relation_has_entity_types_from_training(replace_labels, relation, text):
    model = replace_labels(relation_types=frozenset({(relation.lower(), "per", "org")}))
    (triple,) = model.extract(text, {"Ann": "PER", "Acme": "ORG"}, threshold=0)
    assert (triple.subject.text, triple.relation, triple.object.text) == ("Ann", relation, "Acme")


def test_pair_without_allowed_relation_gives_no_triple(replace_labels):
    model = replace_labels(relation_types=frozenset({("cause-effect", "per", "org")}))
    assert get_pairs(model, "Ann met Bob.", {"Ann": "PER", "Bob": "PER"}) == []


def test_untyped_entities_are_scored_without_a_pair_rule(replace_labels):
    model = replace_labels(relation_types=frozenset({("cause-effect", "per", "org")}))
    assert get_pairs(model, "Ann met Bob.", {"Ann": "", "Bob": ""}) == ["Ann Bob"]


def test_partly_unknown_types_are_logged_once(replace_labels, caplog):
    model, names = replace_labels(rule=PEOPLE), {"Ann": "PERSON", "Bob": "PER", "Acme": "ORG"}
    assert get_pairs(model, "Ann saw Bob at Acme. Ann left.", names) == ["Bob Acme"]
    (message,) = caplog.messages
    assert "type PERSON" in message
    assert "--type_map" in message


def test_type_map_makes_a_type_known(replace_labels, caplog):
    model, names = replace_labels(rule=PEOPLE), {"Ann": "PERSON", "Acme": "ORG"}
    assert get_pairs(model, "Ann joined Acme.", names, type_map={"person": "PER"}) == ["Ann Acme"]
    assert caplog.messages == []


def test_only_unknown_types_are_rejected_before_the_input_ends(replace_labels):
    row = {"text": "Ann left.", "entities": [{"start": 0, "end": 3, "type": "PERSON"}]}
    extractor = Extractor(replace_labels(rule=PEOPLE).predictor)
    documents = extractor.validate_documents(read_texts(row for _ in count()))
    with pytest.raises(UserError, match=r"PERSON.*--type_map"):
        list(islice(documents, 1000))


@pytest.fixture(scope="module")
def transcript_triples(marker_model):
    return marker_model.extract(TRANSCRIPT, "nouns", threshold=0)


def test_transcript_gives_only_nearby_pairs(transcript_triples):
    pairs = {frozenset((triple.subject.text, triple.object.text)) for triple in transcript_triples}
    assert {frozenset(("storm", "flood")), frozenset(("heater", "fire"))} <= pairs
    assert len(transcript_triples) < 2 * len(NOUNS) * 11


def test_transcript_is_cropped_to_short_windows(transcript_triples):
    assert max(len(triple.sentence) for triple in transcript_triples) < 150
    assert all(triple.sentence in TRANSCRIPT for triple in transcript_triples)


def test_cropped_pair_has_document_offsets(transcript_triples):
    entities = [triple.object for triple in transcript_triples]
    assert entities
    assert all(TRANSCRIPT[entity.start : entity.end] == entity.text for entity in entities)


def test_omitted_distant_pairs_are_logged(marker_model, caplog, monkeypatch):
    monkeypatch.setattr("relax.extraction.candidates.MAX_SENTENCE_COST", 0)
    get_pairs(marker_model, TRANSCRIPT[:110])
    assert "nearby pairs were scored" in caplog.text


def test_candidate_record_has_no_private_fields(marker_model):
    extractor = Extractor(marker_model.predictor, "nouns")
    (passages,) = extractor.batch_passages(read_texts(["It was late. Bees make wax."]))
    sentence_spans = extractor.find_entities(get_finder_texts(passages))
    (pair,) = extractor.select_pairs(passages, sentence_spans, {0: Extraction()})
    assert (pair.document_index, pair.text_start, pair.record.text) == (0, 13, "Bees make wax.")
    assert (set(pair.record.extra), set(pair.record.head.extra)) == (
        {"sentences_spanned"},
        {"type"},
    )


def test_model_without_markers_scores_every_pair_of_an_overlong_sentence():
    model = build_tiny_model({"head.name": "pooled", "head.dense_width": 8}, NOUN_LABELS)
    filler = " and so on," * 8
    text = " ".join(f"the {noun} was there{filler}" for noun in NOUNS[:6])
    assert len(set(get_pairs(model, text))) == 15


def test_pair_longer_than_the_encoder_input_is_skipped(marker_model, caplog):
    text = "a" + " b" * 400 + " made wax. Bees make wax."
    spans = [(0, 801), (807, 810), (812, 816), (822, 825)]
    entities = [{"start": start, "end": end} for start, end in spans]
    assert get_pairs(marker_model, text, entities) == ["Bees wax"]
    assert "exceed the encoder's input length" in caplog.text


@pytest.mark.parametrize(("language", "expected_count"), [("", 1), ("en", 0)])
def test_sentences_follow_the_text_language_unless_overridden(
    marker_model, language, expected_count
):
    text = "Иванов живёт на ул. Ленина и любит Казань уже много лет."
    triples = marker_model.extract(
        text, {"Иванов": "", "Казань": ""}, threshold=0, language=language
    )
    assert len(triples) == expected_count


def test_noun_finder_skips_another_language_with_one_warning(marker_model, caplog):
    assert marker_model.extract([GERMAN] * 3, "nouns", threshold=0) == [[], [], []]
    (message,) = caplog.messages
    assert "its language is de" in message


@pytest.mark.parametrize("template", ["{} The bees make wax.", "The bees make the wax. {}"])
def test_noun_finder_reads_the_english_sentences_of_a_mixed_text(marker_model, template):
    assert get_pairs(marker_model, template.format(f"{GERMAN} " * 3)) == ["bees wax"]


def test_short_sentence_takes_the_language_of_its_document(marker_model):
    assert get_pairs(marker_model, f"{GERMAN} {GERMAN} Le tabac cause le cancer.") == []


def test_english_language_option_forces_the_noun_finder(marker_model, caplog):
    assert get_pairs(marker_model, GERMAN, language="en") != []
    assert caplog.messages == []


def test_names_in_another_language_are_scored_with_one_warning(marker_model, caplog):
    results = marker_model.extract([GERMAN] * 2, {"Sturm": "", "Flut": ""}, threshold=0)
    assert list(map(len, results)) == [1, 1]
    (message,) = caplog.messages
    assert "is de, and the model was trained on en" in message


def test_english_jargon_is_scored_without_a_warning(marker_model, caplog):
    assert get_pairs(marker_model, "Atorvastatin causes rhabdomyolysis.") != []
    assert caplog.messages == []
