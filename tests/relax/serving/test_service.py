"""Request limits and response bodies, with a tiny model that has markers and tuned layers."""

import asyncio

import pytest

from relax.extraction.extractor import Extractor
from relax.serving.requests import ExtractRequest, PredictRequest, RequestError
from relax.serving.service import Service
from tests.support import FIRE, NARROW, build_tiny_model

GERMAN = "Der Sturm hat eine Flut in der Stadt verursacht."
TEXT = "The storm caused a flood. "


@pytest.fixture(scope="module")
def marker_model():
    return build_tiny_model(NARROW)


def run_request(model, request):
    async def handle_request():
        service = Service(model.predictor, Extractor(model.predictor, "nouns"))
        worker = asyncio.create_task(service.scheduler.run())
        try:
            is_extract = isinstance(request, ExtractRequest)
            return await (service.extract if is_extract else service.predict)(request)
        finally:
            worker.cancel()

    return asyncio.run(handle_request())


def test_sliced_request_equals_python_api(marker_model, monkeypatch):
    monkeypatch.setattr("relax.serving.service._SENTENCES_PER_STEP", 2)
    monkeypatch.setattr("relax.serving.scheduler.MAX_SLICE_COST", 15)
    texts = [TEXT * 3, "Nothing.", TEXT]
    body = run_request(marker_model, ExtractRequest(inputs=texts, threshold=0))
    expected = [marker_model.extract([text], "nouns", threshold=0)[0] for text in texts]
    assert list(map(len, expected)) == [3, 0, 1]
    assert [[(t["subject"], t["relation"]) for t in triples] for triples in body["results"]] == [
        [(t.subject.to_json(), t.relation) for t in triples] for triples in expected
    ]


def test_too_many_pairs_are_rejected_before_scoring(marker_model, monkeypatch):
    monkeypatch.setattr("relax.serving.service.MAX_PAIRS_WITH_MARKERS", 4)
    monkeypatch.setattr("relax.serving.service._SENTENCES_PER_STEP", 2)
    monkeypatch.setattr(Extractor, "score_pairs", lambda *_: pytest.fail("a pair was scored"))
    with pytest.raises(RequestError, match="more than 4 entity pairs") as caught:
        run_request(marker_model, ExtractRequest(inputs=[TEXT * 5]))
    assert caught.value.status == 413


def test_explain_rejects_too_many_words(marker_model):
    distant = FIRE.replace("came", "came " * 130)
    with pytest.raises(RequestError, match="the limit is 128") as caught:
        run_request(marker_model, PredictRequest(inputs=[FIRE, distant], explain=True))
    assert (caught.value.status, caught.value.index) == (422, 1)


def test_error_index_ignores_the_text_of_the_message(marker_model):
    inputs = [FIRE] * 5 + ["input 1\ninput 2 has no tags", FIRE, "Nor has this."]
    with pytest.raises(RequestError, match=r"^input 5") as caught:
        run_request(marker_model, PredictRequest(inputs=inputs))
    assert caught.value.index == 5


def test_sentence_with_too_many_entities_is_listed_as_skipped(marker_model, monkeypatch):
    monkeypatch.setattr("relax.extraction.extractor.MAX_ENTITIES", 100)
    sentence = "Dogs" + " of dog" * 100 + " of cat."
    body = run_request(marker_model, ExtractRequest(inputs=[TEXT + sentence]))
    ((skipped,),) = body["skipped"]
    assert (skipped["start"], skipped["end"]) == (len(TEXT), len(TEXT + sentence))
    assert "102 entities" in skipped["reason"]


def test_text_in_another_language_is_one_skipped_span(marker_model):
    text = f"{GERMAN} {GERMAN}"
    ((skipped,),) = run_request(marker_model, ExtractRequest(inputs=[text]))["skipped"]
    assert (skipped["start"], skipped["end"]) == (0, len(text))
    assert "its language is de" in skipped["reason"]


def test_scored_text_in_another_language_has_a_warning(marker_model):
    document = {"text": GERMAN, "entities": [{"start": 4, "end": 9}, {"start": 19, "end": 23}]}
    body = run_request(marker_model, ExtractRequest(inputs=[document, TEXT], threshold=0))
    assert list(map(len, body["results"])) == [1, 1]
    assert list(map(len, body["warnings"])) == [1, 0]


def test_documented_example_gives_a_triple(built_in):
    (inputs,) = ExtractRequest.model_fields["inputs"].examples
    (threshold,) = ExtractRequest.model_fields["threshold"].examples
    body = run_request(built_in, ExtractRequest(inputs=inputs, threshold=threshold))
    ((triple,),) = body["results"]
    assert (triple["subject"]["text"], triple["relation"]) == ("storm", "Cause-Effect")
