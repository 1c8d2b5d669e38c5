"""The server's page in Chromium, against the real app on loopback."""

import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect

from relax.extraction.extractor import Extractor
from relax.serving.app import build_app
from relax.serving.service import Service
from tests.support import FIRE, PROCESS_TIMEOUT_SECONDS, build_tiny_model, open_page

TEXT = "It was late in \U0001f30d Zanzibar. The fire came from a faulty heater."
SENTENCE = "The fire came from a faulty heater."
CAUSE_EFFECT = "Cause-Effect(e1,e2)"
SHADED_ROW = "#results li:has(.sentence span[style*=background])"
TIMEOUT_MS = 1000 * PROCESS_TIMEOUT_SECONDS


@pytest.fixture(scope="module")
def model():
    return build_tiny_model({"head.name": "pooled", "head.dense_width": 8})


@pytest.fixture(scope="module")
def server_url(model):
    """There is no warm-up, so only the requested shapes are compiled."""
    app = build_app(Service(model.predictor, Extractor(model.predictor, "nouns", threshold=0)))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser_page(server_url):
    with open_page(server_url) as page:
        page.set_default_timeout(TIMEOUT_MS)
        yield page


@pytest.fixture
def page(browser_page, server_url):
    browser_page.unroute_all()
    browser_page.goto(server_url)
    return browser_page


def wait_until_idle(page):
    expect(page.locator("#cancel")).to_be_disabled(timeout=TIMEOUT_MS)


def start_request(page, text):
    page.eval_on_selector("#text", "(textArea, text) => { textArea.value = text; }", text)
    page.click("#submit")


def submit_text(page, text):
    start_request(page, text)
    wait_until_idle(page)


def mark_selection(page, name, selection):
    start = page.input_value("#text").index(selection)
    set_range = "(textArea, range) => textArea.setSelectionRange(...range)"
    page.eval_on_selector("#text", set_range, [start, start + len(selection)])
    page.click(f"#mark-{name}")


def mock_extract(page, triples=(), entities=(), skipped=(), warnings=()):
    fields = {"results": triples, "entities": entities, "skipped": skipped, "warnings": warnings}
    body = {name: [list(values)] for name, values in fields.items()}
    page.route("**/extract", lambda route: route.fulfill(json=body))


def start_mocked_extraction(page, triple_count):
    """Submits a text with one `Cause-Effect` triple in each of `triple_count` sentences."""
    sentence = f"\U0001f30d {SENTENCE}"

    def make_entity(text, index):
        start = index * (len(sentence) + 1) + sentence.index(text)
        return {"start": start, "end": start + len(text), "text": text}

    fields = {"relation": "Cause-Effect", "probability": 0.4, "sentence": sentence}
    triples = [
        fields | {"subject": make_entity("heater", index), "object": make_entity("fire", index)}
        for index in range(triple_count)
    ]
    mock_extract(page, triples)
    start_request(page, " ".join([sentence] * triple_count))


def fulfill_predict(route, label):
    """Responds with `label`, and with the words at each record's offsets as the explanation."""
    results = []
    for record in route.request.post_data_json["inputs"]:
        texts = (record["text"][s["start"] : s["end"]] for s in (record["head"], record["tail"]))
        words = [{"text": text, "is_entity": True, "attribution": 1} for text in texts]
        fields = {"prediction": label, "probability": 0.6, "explanation": {"words": words}}
        results.append(record | fields)
    route.fulfill(json={"results": results})


def test_default_text_has_relation_with_built_in_model(page, built_in):
    (triple,) = built_in.extract(page.input_value("#text"))
    assert (triple.subject.text, triple.relation) == ("footbridge", "Product-Producer")


def submit_html_pair(page):
    """Marks and submits a pair in a text that contains HTML. Returns the tagged text."""
    page.fill("#text", "<script>alert(1)</script> <img/src=x/onerror=alert(2)> lit the fire")
    mark_selection(page, "e1", "<script>alert(1)</script>")
    mark_selection(page, "e2", "fire")
    submit_text(page, text := page.input_value("#text"))
    return text


def test_marked_pair_is_predicted(page, model):
    expected = model.predict(submit_html_pair(page))
    triple = page.locator("#results bdi").all_inner_texts()
    assert triple == [expected.subject, expected.relation, expected.object]


def test_html_is_rendered_as_text(page):
    submit_html_pair(page)
    assert [page.locator(tag).count() for tag in ("script", "img")] == [1, 0]
    assert page.locator(".sentence span[style*=background]").count() > 20


def test_unmarked_text_lists_entities(page):
    submit_text(page, TEXT)
    assert page.locator("#entities li").all_inner_texts()[-2:] == ["fire", "heater"]


def test_unmarked_text_lists_triples(page, model):
    submit_text(page, TEXT)
    expected = model.extract(TEXT, "nouns", threshold=0)
    assert page.locator(".subject").all_inner_texts() == [t.subject.text for t in expected]
    last_row = page.locator("#results li").last
    assert last_row.locator(".sentence .entity").all_inner_texts() == ["fire", "heater"]


@pytest.mark.parametrize(
    ("text", "name", "selection", "expected"),
    [
        ("a b c", "e1", " b ", "a <e1>b</e1> c"),
        ("<e1>a</e1> b c", "e1", "c", "a b <e1>c</e1>"),
        ("a <e1>b</e1> c", "e1", "1> c", "a b <e1>c</e1>"),
        ("a <e1>b</e1> c", "e1", "a <e1>b</", "<e1>a b</e1> c"),
        ("a <e1>b</e1> c", "e2", "a <e", "<e2>a</e2> <e1>b</e1> c"),
        ("火<e1>灾</e1>", "e2", "火", "<e2>火</e2><e1>灾</e1>"),
        ("<E1>a</E1> $& c", "e1", "$&", "a <e1>$&</e1> c"),
    ],
)
def test_marking_changes_only_tags(page, text, name, selection, expected):
    page.fill("#text", text)
    mark_selection(page, name, selection)
    assert page.input_value("#text") == expected


@pytest.mark.parametrize(
    ("selection", "message"),
    [("b", "overlaps <e1>"), ("a <e1>b", "overlaps <e1>"), ("e1", "Select the entity")],
)
def test_invalid_selection_is_rejected(page, selection, message):
    page.fill("#text", text := "a <e1>b c</e1> d")
    mark_selection(page, "e2", selection)
    assert message in page.inner_text("#status")
    assert page.input_value("#text") == text


def test_clear_marks_removes_tags(page):
    page.fill("#text", FIRE)
    page.click("#clear-marks")
    assert page.input_value("#text") == SENTENCE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "The text is empty"),
        ("<e1>Only</e1> one", "No <e2> tag"),
        ("The <e1><e2>fire</e2></e1>", "the same words"),
        ("a" * 10**6, "1,000,000 bytes"),
    ],
    ids=["empty", "missing_tag", "same_entity", "too_large"],
)
def test_invalid_text_is_explained(page, text, message):
    page.add_style_tag(content="#text { display: none; }")  # skips the layout of a 1 MB text
    submit_text(page, text)
    assert message in page.inner_text("#status.error")


def test_connection_failure_is_explained(page):
    page.route("**/extract", lambda route: route.abort("connectionrefused"))
    submit_text(page, TEXT)
    assert 'Check that "relax serve" is running' in page.inner_text("#status.error")


def test_proxy_error_shows_http_status(page):
    page.route("**/extract", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    submit_text(page, TEXT)
    assert "HTTP status 502" in page.inner_text("#status.error")


def test_skipped_sentence_is_quoted_with_reason(page):
    reason = "It has <b>too many</b> entities."
    mock_extract(page, skipped=[{"start": TEXT.index("The"), "end": len(TEXT), "reason": reason}])
    submit_text(page, TEXT)
    assert page.locator("#skipped li > *").all_inner_texts() == [reason, SENTENCE]
    assert "skipped" in page.inner_text("#status")


def test_warning_is_shown_in_status(page):
    mock_extract(page, warnings=["The language of this text is de."])
    submit_text(page, TEXT)
    assert page.inner_text("#status").endswith("The language of this text is de.")


def test_entities_are_listed_with_type_and_count_without_relations(page):
    entity = {"start": 0, "end": 4, "text": "Acme", "type": "ORG"}
    mock_extract(page, entities=[entity, entity | {"start": 5, "end": 9}])
    submit_text(page, "Acme Acme")
    assert page.locator("#entities li").all_inner_texts() == ["Acme ORG \N{MULTIPLICATION SIGN}2"]
    assert "probability threshold" in page.inner_text("#status")


def test_every_row_is_shaded(page):
    page.route("**/predict", lambda route: fulfill_predict(route, CAUSE_EFFECT))
    start_mocked_extraction(page, 70)
    wait_until_idle(page)
    assert page.locator(f"{SHADED_ROW} .sentence").all_inner_texts() == ["heater fire"] * 70


@pytest.mark.parametrize(
    ("label", "expected"),
    [("Other", "Other 0.60"), ("Cause-Effect(e2,e1)", "Cause-Effect (reversed) 0.60")],
)
def test_row_with_other_top_label_explains_missing_shading(page, label, expected):
    page.route("**/predict", lambda route: fulfill_predict(route, label))
    start_mocked_extraction(page, 1)
    wait_until_idle(page)
    assert page.locator(SHADED_ROW).count() == 0
    assert page.inner_text(".row-note").endswith(f"which here is {expected}.")


def test_invalid_record_affects_only_its_row(page):
    page.route("**/predict", lambda route: fulfill_predict(route, CAUSE_EFFECT))
    error = {"detail": "input 1: the entities are too long.", "index": 1}
    page.route("**/predict", lambda route: route.fulfill(status=422, json=error), times=1)
    start_mocked_extraction(page, 3)
    wait_until_idle(page)
    notes = page.locator(".row-note").all_inner_texts()
    assert notes == ["", "Not shaded. The entities are too long.", ""]


def test_marked_pair_keeps_its_label_when_explanation_is_rejected(page, model):
    def reject_explanation(route):
        if route.request.post_data_json.get("explain"):
            route.fulfill(status=422, json={"detail": "input 0: too many words.", "index": 0})
        else:
            route.fallback()

    page.route("**/predict", reject_explanation)
    submit_text(page, FIRE)
    assert page.inner_text(".relation") == model.predict(FIRE).relation
    assert page.inner_text(".row-note") == "Not shaded. Too many words."


def start_stalled_shading(page, triple_count):
    page.route("**/predict", lambda route: None)  # never responds
    with page.expect_request("**/predict"):
        start_mocked_extraction(page, triple_count)


def test_rows_are_shown_before_shading(page):
    start_stalled_shading(page, 20)
    assert page.locator("#results li:visible").count() == 20


def test_rows_are_kept_after_cancel(page):
    start_stalled_shading(page, 20)
    with page.expect_event("requestfailed"):
        page.click("#cancel")
    wait_until_idle(page)
    notes = page.locator(".row-note").all_inner_texts()
    assert notes == ["Not shaded. The request was cancelled."] * 20


def test_new_request_aborts_previous_request(page):
    page.route("**/extract", lambda route: None)  # never responds
    with page.expect_request("**/extract"):
        start_request(page, TEXT)
    with page.expect_event("requestfailed"):
        start_request(page, FIRE)
    wait_until_idle(page)
    assert (page.locator(SHADED_ROW).count(), page.inner_text("#status")) == (1, "")
