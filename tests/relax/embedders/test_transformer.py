import json
import shutil
from itertools import product
from typing import NamedTuple

import jax
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

from data_pipelines.batching.batch import BatchShape, collate_features
from data_pipelines.batching.packing import pack_sequences
from data_pipelines.features.examples import Example
from data_pipelines.features.tokenizers import Tokenization
from data_pipelines.text.words import split_words
from relax import UserError
from relax.embedders.transformer.architectures import ARCHITECTURES
from relax.embedders.transformer.architectures.bert import Bert, Embeddings, EncoderLayer
from relax.embedders.transformer.embedder import TransformerEmbedder
from relax.embedders.transformer.frozen import FrozenLayers
from relax.embedders.transformer.tuned import compute_word_statistics
from relax.embedders.transformer.weights import read_embeddings, read_layers
from relax.pretrained.transformer_config import CONFIG_PARSERS, read_config
from relax.runtime.hardware import resolve_precision
from relax.settings import EmbedderSettings
from tests.support import COMMIT, FIRE, FIXTURES, embed_items, make_pair

ITEMS = [FIRE, "<e1>Smoke</e1> filled the old <e2>lighthouse</e2> and drifted out to sea."]
WIDTH = 16
FLOAT32 = resolve_precision("float32")
MARKED_TEXTS = {
    "plain": "The @ old fire @ hit # barns #.",
    "typed": "The @ * big event * old fire @ hit # ^ place ^ barns #.",
}


def read_reference(name):
    """Returns the token ids of four sentences, and the hidden states that `transformers` gives."""
    with np.load(FIXTURES / name / "reference.npz") as file:
        return [file[f"ids_{i}"] for i in range(4)], [file[f"states_{i}"] for i in range(4)]


def open_transformer(name=FIXTURES / "roberta", dtype="float32", **settings):
    settings = EmbedderSettings(name=str(name), **settings)
    return TransformerEmbedder(settings, resolve_precision(dtype))


def collate_items(embedder, items, shape):
    examples = embed_items(embedder, items).split_by_example()
    return jax.device_put(collate_features(examples, shape, WIDTH))


@pytest.fixture
def bert_copy(tmp_path):
    return shutil.copytree(FIXTURES / "bert", tmp_path / "bert")


def edit_weights(directory, edit):
    path = directory / "model.safetensors"
    path.write_bytes(safetensors.numpy.save(edit(safetensors.numpy.load(path.read_bytes()))))


def assert_vectors_equal_those_of_bert(directory):
    expected = embed_items(open_transformer(FIXTURES / "bert"), ITEMS).vectors
    assert_array_equal(embed_items(open_transformer(directory), ITEMS).vectors, expected)


@pytest.mark.parametrize("name", ["bert", "roberta", "xlm-roberta", "distilbert"])
def test_every_layer_equals_transformers_on_packed_rows(name):
    config = read_config(FIXTURES / name / "config.json")
    weights_path = FIXTURES / name / "model.safetensors"
    ids, expected_states = read_reference(name)
    (rows,) = pack_sequences(ids, 1024)
    embedding_params = jax.device_put(read_embeddings(weights_path, config))
    states = [Embeddings(config).apply({"params": embedding_params}, rows.ids, rows.positions)]
    attention_mask = jax.device_put(rows.segments[:, :, None] == rows.segments[:, None, :])
    apply_layer = jax.jit(EncoderLayer(config, FLOAT32).apply)
    for params in read_layers(weights_path, config, range(3)):
        states.append(apply_layer({"params": params}, states[-1], attention_mask))
    for index, expected in enumerate(expected_states):
        assert_allclose(np.stack(states)[:, rows.segments == index], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-3), ("bfloat16", 0.1)])
def test_frozen_stage_returns_float16_mean_of_last_layers(dtype, tolerance):
    directory = FIXTURES / "roberta"
    config = read_config(directory / "config.json")
    ids, states = read_reference("roberta")
    frozen = FrozenLayers(directory / "model.safetensors", config, 3, 2, resolve_precision(dtype))
    vectors = frozen(ids)
    assert vectors.dtype == np.float16
    expected = np.vstack([layers[-2:].mean(axis=0) for layers in states])
    assert_allclose(vectors, expected, atol=tolerance)


@pytest.mark.parametrize("tuned_count", [1, 3])
def test_word_vectors_are_independent_of_tuned_layer_count(tuned_count):
    frozen_examples = embed_items(open_transformer(mean_layers=1), ITEMS).split_by_example()
    embedder = open_transformer(mean_layers=1, tuned_layers=tuned_count)
    features = collate_items(embedder, ITEMS, BatchShape(2, 50, 20, 2, 1))
    variables = {"params": embedder.load_initial_params([])}
    words = jax.jit(embedder.tuned.apply)(variables, features).words
    for row, (example, vectors) in enumerate(frozen_examples):
        vectors = vectors.astype("float32")
        expected = [vectors[start:end].mean(axis=0) for start, end in example.tokens.word_ranges]
        assert_allclose(words[row, : len(expected)], expected, atol=5e-3)  # two float16 roundings


def test_cast_for_prediction_casts_only_matrices():
    embedder = open_transformer(dtype="bfloat16", tuned_layers=1)
    params = embedder.tuned.cast_for_prediction(embedder.load_initial_params([]))
    dtypes = {(leaf.ndim, leaf.dtype.name) for leaf in jax.tree.leaves(params)}
    assert dtypes == {(1, "float32"), (2, "bfloat16")}


@pytest.fixture(scope="module")
def standardized_words():
    """Standardized word vectors, and their pullback to the statistics."""
    embedder = open_transformer(FIXTURES / "bert", standardize=True)
    # Each word is one token, so the words and the tokens have the same statistics.
    items = ["<e1>a</e1> b c <e2>the</e2>", "<e1>of</e1> a <e2>in</e2> d"]
    statistics = compute_word_statistics(embed_items(embedder, items).split_by_example())
    features = collate_items(embedder, items, BatchShape(2, 6, 4, 2, 1))

    def embed_words(params):
        return embedder.tuned.apply({"params": params}, features).words

    return jax.vjp(embed_words, jax.device_put(statistics))


def test_standardized_words_have_zero_mean_and_equal_deviation(standardized_words):
    words, _ = standardized_words
    assert_allclose(words.mean(axis=(0, 1)), 0, atol=1e-5)
    assert_allclose(words.std(axis=(0, 1)), 0.4, rtol=0.05)


def test_standardization_statistics_have_zero_gradient(standardized_words):
    words, pullback = standardized_words
    assert not np.any(jax.tree.leaves(pullback(words)))


class MarkedExamples(NamedTuple):
    example: Example
    other_example: Example  # of the same text, with a different tail
    expected_text: str
    expected_tokens: Tokenization  # of `expected_text`, by an embedder without markers


@pytest.fixture(
    scope="module",
    params=list(product(["bert", "roberta", "xlm-roberta"], MARKED_TEXTS)),
    ids="-".join,
)
def marked(request):
    name, markers = request.param
    record = make_pair("The old fire hit barns.", "barns", "old fire")
    record["head"]["type"], record["tail"]["type"] = "Place", "BIG_EVENT"
    other_record = record | {"tail": record["tail"] | {"start": 8}}
    embedder = open_transformer(FIXTURES / name, markers=markers)
    example, other_example = embed_items(embedder, [record, other_record]).examples
    text = MARKED_TEXTS[markers]
    (expected_tokens,) = open_transformer(FIXTURES / name).tokenizer([split_words(text)])
    return MarkedExamples(example, other_example, text, expected_tokens)


def test_markers_are_tokenized_as_text(marked):
    assert marked.example.tokens.ids.tolist() == marked.expected_tokens.ids.tolist()


def test_each_pair_of_marked_text_has_its_own_tokens(marked):
    assert marked.example.tokens.ids.tolist() != marked.other_example.tokens.ids.tolist()


def test_markers_do_not_shift_word_indices(marked):
    assert marked.example.entities.tolist() == [[1, 3], [4, 5]]


def test_entity_tokens_include_both_markers(marked):
    words = split_words(marked.expected_text).texts
    opening_index, closing_index = (index for index, word in enumerate(words) if word == "@")
    actual_ranges = marked.example.tokens.word_ranges
    assert actual_ranges[1, 0] == marked.expected_tokens.word_ranges[opening_index, 0]
    assert actual_ranges[2, 1] == marked.expected_tokens.word_ranges[closing_index, 1]


def test_typed_markers_require_entity_types():
    with pytest.raises(UserError, match='input 0: an entity has no "type"'):
        embed_items(open_transformer(markers="typed"), [FIRE])


def test_gamma_and_beta_are_read_as_layer_norm_params(bert_copy):
    def get_legacy_name(name):
        return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    edit_weights(bert_copy, lambda tensors: {get_legacy_name(n): t for n, t in tensors.items()})
    assert_vectors_equal_those_of_bert(bert_copy)


def test_vocab_txt_replaces_tokenizer_json(bert_copy):
    vocabulary = json.loads((bert_copy / "tokenizer.json").read_text())["model"]["vocab"]
    (bert_copy / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)))
    (bert_copy / "tokenizer.json").unlink()
    assert_vectors_equal_those_of_bert(bert_copy)
    assert "vocab.txt" in open_transformer(bert_copy).list_files()


def test_missing_tensor_is_rejected(bert_copy):
    edit_weights(
        bert_copy, lambda tensors: {n: t for n, t in tensors.items() if "layer.2" not in n}
    )
    with pytest.raises(UserError, match=r"no tensor encoder\.layer\.2"):
        embed_items(open_transformer(bert_copy), ITEMS)


def test_unsupported_model_type_is_rejected(bert_copy):
    (bert_copy / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(UserError, match="model_type is 'gpt2'"):
        open_transformer(bert_copy)


def test_missing_tokenizer_is_rejected(bert_copy):
    (bert_copy / "tokenizer.json").unlink()
    with pytest.raises(UserError, match=r"lacks tokenizer\.json"):
        open_transformer(bert_copy)


def test_hub_name_resolves_to_commit(upload):
    upload(FIXTURES / "bert", "relax-tests/tiny")
    assert open_transformer("relax-tests/tiny").commit == COMMIT


@pytest.mark.usefixtures("upload")
def test_unknown_name_is_rejected():
    with pytest.raises(UserError, match="'no/such/directory' is not a directory"):
        open_transformer("no/such/directory")


def test_cache_key_depends_on_frozen_settings():
    variants = [{}, {"mean_layers": 1}, {"tuned_layers": 1}, {"dtype": "bfloat16"}]
    keys = {open_transformer(**variant).frozen_fingerprint for variant in variants}
    assert len(keys) == len(variants)


def test_cache_key_ignores_path_and_dropout(bert_copy):
    expected = open_transformer(FIXTURES / "bert", dropout=0.5).frozen_fingerprint
    assert open_transformer(bert_copy).frozen_fingerprint == expected


def test_cache_key_depends_on_weights(bert_copy):
    previous_key = open_transformer(bert_copy).frozen_fingerprint
    edit_weights(bert_copy, lambda tensors: {name: 2 * value for name, value in tensors.items()})
    assert open_transformer(bert_copy).frozen_fingerprint != previous_key


def test_layers_setting_truncates_frozen_stage():
    ids, states = read_reference("roberta")
    vectors = open_transformer(layers=2, mean_layers=1)._frozen(ids)
    assert_allclose(vectors, np.vstack([layers[2] for layers in states]), atol=2e-3)


def test_layers_setting_shifts_tuned_layers():
    actual = open_transformer(layers=2, tuned_layers=1).load_initial_params([])["layer_0"]
    expected = open_transformer(tuned_layers=2).load_initial_params([])["layer_0"]
    assert_array_equal(actual["expand"]["weight"], expected["expand"]["weight"])


def test_last_layer_on_entities_attends_from_entity_means_to_context_words():
    settings = {"markers": "plain", "tuned_layers": 1, "mean_layers": 1}
    embedder = open_transformer(**settings, context_words=1, last_layer="entities")
    item = "They say that <e1>smoke</e1> filled the <e2>old house</e2> and drifted off."
    ((untrimmed, x),) = embed_items(open_transformer(**settings), [item]).split_by_example()
    ranges, x = untrimmed.tokens.word_ranges, x.astype("float32")
    words = np.array([x[start:end].mean(axis=0) for start, end in ranges])
    context = np.vstack([x[:1], x[ranges[2, 0] : ranges[8, 1]]])[None]  # from "that" to "and"
    queries = np.array([[x[0], words[3], words[6:8].mean(axis=0)]])
    attention_mask = np.ones((1, 1, context.shape[1]), bool)
    params = embedder.load_initial_params([])
    layer = EncoderLayer(embedder.config, FLOAT32)
    apply_layer = jax.jit(lambda *inputs: layer.apply({"params": params["layer_0"]}, *inputs)[0])
    summary, head, tail = apply_layer(context, attention_mask, queries)
    # The first token's output does not depend on the other queries.
    assert_allclose(summary, apply_layer(context, attention_mask)[0], atol=1e-5)

    features = collate_items(embedder, [item], BatchShape(1, 50, 7, 2, 1))
    actual = jax.jit(embedder.tuned.apply)({"params": params}, features)
    assert_allclose(actual.summary[0], summary, atol=1e-5)
    assert_allclose(actual.words[0], [words[2], head, *words[4:6], tail, tail, words[8]], atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": 4}, "layers is 4, and .* has 3 layers"),
        ({"tuned_layers": 4}, "tuned_layers is 4"),
        ({"layers": 1, "tuned_layers": 2}, r"at most embedder.layers \(1\)"),
        ({"tuned_layers": 1, "standardize": True}, "requires embedder.standardize=False"),
        ({"context_words": 2, "tuned_layers": 1}, "need markers and tuned layers, but .* is none"),
        ({"last_layer": "entities", "tuned_layers": 1, "markers": "plain"}, "mean_layers=1, not 7"),
    ],
)
def test_inconsistent_settings_are_rejected(settings, message):
    with pytest.raises(UserError, match=message):
        open_transformer(**settings)


def test_every_model_type_has_parser_and_architecture():
    assert CONFIG_PARSERS.keys() == ARCHITECTURES.keys()


def test_tuned_layers_are_built_with_their_encoder_index(monkeypatch):
    indices = set()

    class RecordingBert(Bert):
        def build_layer(self, config, index, *options):
            indices.add(index)
            return super().build_layer(config, index, *options)

    monkeypatch.setitem(ARCHITECTURES, "roberta", RecordingBert())
    features = collate_features([], BatchShape(1, 9, 7, 2, 1), WIDTH)
    jax.eval_shape(open_transformer(tuned_layers=2).tuned.init, jax.random.key(0), features)
    assert indices == {1, 2}
