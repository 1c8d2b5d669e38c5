"""One real server, as `relax serve` starts it."""

import json
import os
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

import relax
from data_pipelines.reading import read_records
from tests.relax.saved_models import save_tiny_model
from tests.support import (
    DEMO,
    FIRE,
    FIXTURES,
    PROCESS_TIMEOUT_SECONDS,
    make_pair,
    open_page,
    start_process,
)

USER_TEXT = "Zanzibar"
TEXT = f"It was late in \U0001f30d {USER_TEXT}. The fire came from a faulty heater."
DOCUMENT = {
    "tokens": list("abc"),
    "entities": [{"type": "T", "start": index, "end": index + 1} for index in range(3)],
    "relations": [],
}


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    """A pooled head with random weights, which compiles much faster than MALNet."""
    return save_tiny_model(tmp_path_factory.mktemp("model"), FIXTURES / "roberta")


@pytest.fixture(scope="module")
def model(model_directory):
    return relax.load(model_directory)


def wait_until_ready(server):
    """Returns the URL in the server's ready message."""
    line = next(line for line in server.stderr if line.startswith(("Ready", "Error")))
    return re.fullmatch(r"Ready at (http://127\.0\.0\.1:\d+)\n", line)[1]


@pytest.fixture(scope="module")
def client(model_directory):
    """On teardown, fails if any request caused a compilation or a log line."""
    flags = model_directory, "--port=0", "--threshold=0", "--entities=nouns"
    with start_process("serve", *flags, env=os.environ | {"JAX_LOG_COMPILES": "1"}) as server:
        try:
            url, log_lines = wait_until_ready(server), []
            reader = threading.Thread(target=log_lines.extend, args=[server.stderr])
            reader.start()
            options = {"trust_env": False, "timeout": PROCESS_TIMEOUT_SECONDS}
            with httpx2.Client(base_url=url, **options) as client:
                yield client
        finally:
            server.terminate()
        reader.join()
        assert log_lines == []
        assert server.stdout.read() == ""


def post_inputs(client, route, inputs, **options):
    return client.post(route, json={"inputs": inputs, **options})


def round_floats(value):
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 2))


def test_predict_equals_python_api(client, model):
    inputs = [FIRE, make_pair(TEXT, "heater", USER_TEXT, id="x", note=[1])]
    expected = {"results": [prediction.to_json() for prediction in model.predict(inputs, top_k=2)]}
    actual = post_inputs(client, "/predict", inputs, top_k=2).json()
    assert round_floats(actual) == round_floats(expected)


def test_extract_equals_python_api(client, model):
    documents = [TEXT, "", {"id": 7, "text": TEXT}]
    results = model.extract(documents, "nouns", threshold=0)
    assert list(map(bool, results)) == [True, False, True]
    expected = [[triple.to_json() for triple in triples] for triples in results]
    actual = post_inputs(client, "/extract", documents).json()["results"]
    assert round_floats(actual) == round_floats(expected)


def test_request_threshold_overrides_the_flag(client):
    assert post_inputs(client, "/extract", [TEXT], threshold=1).json()["results"] == [[]]


def test_ambiguous_offsets_are_accepted(client):
    """The reader's warning quotes the entities, and `client` checks that it is not logged."""
    entities = [{"start": 5, "end": 7}, {"start": 8, "end": 10}]
    document = {"text": "Hi,\r\n张三在北京医院看病了", "entities": entities}
    assert post_inputs(client, "/extract", [document]).is_success


def test_empty_inputs_give_empty_results(client):
    assert post_inputs(client, "/predict", []).json() == {"results": []}


def test_health_lists_the_labels(client, model):
    assert client.get("/health").json() == {"status": "ready", "labels": list(model.labels)}


def test_openapi_schema_lists_the_routes(client):
    assert set(client.get("/openapi.json").json()["paths"]) == {"/predict", "/extract", "/health"}


@pytest.fixture(scope="module")
def concurrent_exchanges(client):
    """The inputs and the response of 90 concurrent requests. Every tenth has an invalid input."""
    records = [record.to_json() for record in read_records(DEMO)][:90]
    requests = [[record] for record in records]
    too_long = FIRE.replace("fire", f"{USER_TEXT} " * 300)
    for index in range(0, len(requests), 10):
        requests[index].append(too_long if index % 20 else USER_TEXT)
    with ThreadPoolExecutor(32) as pool:
        responses = pool.map(lambda inputs: post_inputs(client, "/predict", inputs), requests)
        return list(zip(requests, responses, strict=True))


def test_concurrent_requests_get_matching_results(concurrent_exchanges, model):
    valid = [(inputs[0], response) for inputs, response in concurrent_exchanges if len(inputs) == 1]
    predictions = model.predict([record for record, _ in valid])
    for (record, response), expected in zip(valid, predictions, strict=True):
        (result,) = response.json()["results"]
        assert result["id"] == record["id"]
        assert result["probability"] == pytest.approx(expected.probability, abs=1e-3)


def test_concurrent_invalid_requests_get_their_input_index(concurrent_exchanges):
    responses = [response for inputs, response in concurrent_exchanges if len(inputs) == 2]
    assert [(r.status_code, r.json()["index"]) for r in responses] == [(422, 1)] * 9


@pytest.mark.parametrize(
    ("route", "body", "index", "message"),
    [
        ("/predict", {"inputs": [FIRE, 5]}, 1, "a string or an object"),
        ("/predict", {"inputs": [FIRE, DOCUMENT, FIRE]}, 1, "expected one pair"),
        ("/predict", {"inputs": [FIRE + "\ud800"]}, 0, "surrogate"),
        ("/predict", {"inputs": FIRE}, None, "inputs: Input should be a valid list"),
        ("/predict", {"inputs": [], "topk": 2}, None, "topk"),
        ("/extract", {"inputs": [TEXT, {"id": USER_TEXT}]}, 1, "text"),
        ("/extract", {"inputs": [{"text": "a", "entities": [{"start": 0, "end": 9}]}]}, 0, "9"),
    ],
)
def test_invalid_input_is_identified(client, route, body, index, message):
    headers = {"Content-Type": "application/json"}
    response = client.post(route, content=json.dumps(body), headers=headers)
    assert (response.status_code, response.json()["index"]) == (422, index)
    assert message in response.json()["detail"]


def test_extract_lists_entities_in_document_offsets(client):
    given = {"text": TEXT, "entities": [{"start": 31, "end": 35, "type": "EVENT"}]}
    detected, echoed = post_inputs(client, "/extract", [TEXT, given]).json()["entities"]
    assert [TEXT[e["start"] : e["end"]] for e in detected[-2:]] == ["fire", "heater"]
    assert echoed == [{"start": 31, "end": 35, "text": "fire", "type": "EVENT"}]


def test_blank_text_is_reported_as_skipped(client):
    empty, blank, ordinary = post_inputs(client, "/extract", ["", " \n", TEXT]).json()["skipped"]
    assert [(s["start"], s["end"]) for s in empty + blank + ordinary] == [(0, 0), (0, 2)]
    assert "empty" in blank[0]["reason"]


@pytest.mark.parametrize(
    ("method", "route", "content", "status", "message"),
    [
        ("POST", "/predict", json.dumps({"inputs": [FIRE] * 1001}), 413, "1,001 inputs"),
        ("POST", "/extract", json.dumps({"inputs": ["a" * 10**6]}), 413, "1,000,000 bytes"),
        ("POST", "/extract", [b" " * 600_000] * 2, 413, "1,000,000 bytes"),
        ("POST", "/extract", b'{"inputs": ["caf\xe9"]}', 400, "UTF-8"),
        ("GET", "/extract", None, 405, "POST /extract"),
        ("GET", "/triples", None, 404, "POST /extract"),
    ],
    ids=["inputs", "bytes", "chunked", "encoding", "method", "path"],
)
def test_error_response_is_json_with_detail(client, method, route, content, status, message):
    headers = {"Content-Type": "application/json"}
    response = client.request(method, route, content=content, headers=headers)
    assert response.status_code == status
    assert message in response.json()["detail"]


def test_foreign_host_header_is_rejected(client):
    assert client.get("/health", headers={"Host": "example.com"}).status_code == 403


def test_nan_in_a_passed_through_field_becomes_null(client):
    body = json.dumps({"inputs": [make_pair(TEXT, "fire", "heater", weight=float("nan"))]})
    response = client.post("/predict", content=body, headers={"Content-Type": "application/json"})
    assert response.json()["results"][0]["weight"] is None


def test_docs_page_renders_without_other_hosts(client):
    with open_page(str(client.base_url)) as page:
        page.set_default_timeout(1000 * PROCESS_TIMEOUT_SECONDS)
        page.goto(f"{client.base_url}/docs")
        page.wait_for_selector(".opblock-summary-path")
        paths = page.locator(".opblock-summary-path").all_inner_texts()
    assert paths == ["/predict", "/extract", "/health"]


def test_incomplete_request_does_not_block_shutdown(model_directory):
    with start_process("serve", model_directory, "--port=0", "--entities=nouns") as server:
        try:
            address = "127.0.0.1", int(wait_until_ready(server).rpartition(":")[2])
            with (
                socket.create_connection(address, PROCESS_TIMEOUT_SECONDS) as peer,
                peer.makefile("rb") as response,
            ):
                peer.sendall(
                    b"POST /extract HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
                    b"Content-Length: 100\r\n\r\n"
                )
                assert response.readline().startswith(b"HTTP/1.1 100")  # it now awaits the body
                server.terminate()
                server.wait(PROCESS_TIMEOUT_SECONDS)
                assert b'{"detail": "The server is shutting down."}' in response.read()
        finally:
            server.kill()


def test_port_in_use_is_a_user_error(model_directory, program):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = program("serve", model_directory, f"--port={listener.getsockname()[1]}")
    assert (result.returncode, result.stderr[:20]) == (2, "Error: Cannot listen")
