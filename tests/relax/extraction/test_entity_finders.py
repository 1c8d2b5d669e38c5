import json
import shutil

import numpy as np
import pytest
import safetensors.numpy

from relax import UserError
from relax.extraction.entity_finders import build_name_finder, read_names
from relax.extraction.neural_finders import build_hub_finder, select_spans
from tests.support import FIXTURES, build_tiny_model


@pytest.fixture(scope="module")
def backend():
    return build_tiny_model({"head.name": "pooled"}).predictor.backend


def get_names_and_types(text, spans):
    return [(text[span.start : span.end], span.extra.get("type")) for span in spans]


def write_classifier(directory, label, architecture="BertForTokenClassification"):
    """Returns the path of a model that gives every word `label`."""
    labels = ["O", "B-PER", "I-PER", "S-PER"]
    directory = shutil.copytree(FIXTURES / "bert", directory / "ner")
    config = json.loads((directory / "config.json").read_text())
    config |= {"id2label": dict(enumerate(labels)), "architectures": [architecture]}
    (directory / "config.json").write_text(json.dumps(config))
    tensors = safetensors.numpy.load_file(directory / "model.safetensors")
    tensors["classifier.weight"] = np.zeros((len(labels), 16), "float32")
    tensors["classifier.bias"] = np.eye(len(labels), dtype="float32")[labels.index(label)]
    safetensors.numpy.save_file(tensors, directory / "model.safetensors")
    return str(directory)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It has a price.", []),
        ("From New York, NY and York.", [("New York, NY", "CITY"), ("York", "CITY")]),
        ("Rice feeds us in the US.", [("Rice", "FOOD"), ("US", "LAND")]),
        ("Name", []),
    ],
    ids=["word boundaries", "longest name", "case", "header"],
)
def test_listed_names_are_matched(tmp_path, text, expected):
    path = tmp_path / "names"
    path.write_text('Name,Type\nYork,CITY\n"New York, NY",CITY\nUS,LAND\nrice,FOOD\n')
    (spans,) = build_name_finder(read_names(path, "")).find_spans([text])
    assert get_names_and_types(text, spans) == expected


def make_span_probabilities():
    """Returns probabilities of no entity, for four words, three lengths and two types."""
    return np.tile(np.float32([1, 0, 0]), (4, 3, 1))


def test_more_probable_of_overlapping_spans_is_selected():
    probabilities = make_span_probabilities()
    probabilities[0, 1] = [0.3, 0.7, 0]
    probabilities[1, 1] = [0.1, 0, 0.9]
    probabilities[3, 0] = [0.4, 0.6, 0]
    assert select_spans(probabilities) == [(1, 2, 1), (3, 3, 0)]


def test_span_beyond_the_last_word_is_ignored():
    probabilities = make_span_probabilities()
    probabilities[3, 0] = [0.4, 0.6, 0]
    probabilities[3, 2] = [0, 1, 0]
    assert select_spans(probabilities) == [(3, 3, 0)]


def test_encoder_without_classifier_is_rejected(backend):
    with pytest.raises(UserError, match="not a token-classification model"):
        build_hub_finder(str(FIXTURES / "bert"), backend)


def test_sequence_classifier_is_rejected(tmp_path, backend):
    directory = write_classifier(tmp_path, "B-PER", "BertForSequenceClassification")
    with pytest.raises(UserError, match="it is a BertForSequenceClassification"):
        build_hub_finder(directory, backend)


@pytest.mark.parametrize(
    ("label", "expected"),
    [("O", []), ("B-PER", ["Ann", "Roe"]), ("I-PER", ["Ann Roe"]), ("S-PER", ["Ann", "Roe"])],
)
def test_token_classifier_tags_become_spans(tmp_path, backend, label, expected):
    (spans,) = build_hub_finder(write_classifier(tmp_path, label), backend).find_spans(["Ann Roe"])
    assert get_names_and_types("Ann Roe", spans) == [(name, "PER") for name in expected]


def test_text_longer_than_the_encoder_input_is_tagged_in_chunks(tmp_path, backend):
    finder = build_hub_finder(write_classifier(tmp_path, "B-PER"), backend)
    _, spans = finder.find_spans(["Ann Roe", "a " * 300])
    assert [span.end for span in spans] == list(range(1, 600, 2))
