import jax
import pytest

from data_pipelines.batching.batch import BatchShape, collate_features
from data_pipelines.schema.label_set import LabelSet
from relax import UserError
from relax.backends.jax.programs import score_pairs
from relax.config import load_settings
from relax.embedders.registry import open_embedder
from relax.models.network import Network, build_network, get_param_shapes
from relax.runtime.precision import Precision
from tests.relax.layers.jaxprs import count_barriers, list_padded_row_counts
from tests.support import FIRE, LABELS, TINY, build_tiny_network, embed_items

PASSES = ["forward", "backward"]


def trace_network(head_name, precision, pass_name):
    """Traces a tuned layer, a head and a tagger. CPU kernels would pad the 21 word rows to 32."""
    overrides = {"head.name": head_name, "embedder.tuned_layers": 1, "head.tagger_width": 4}
    settings = load_settings(None, TINY | overrides)
    embedder = open_embedder(settings.embedder, precision)
    head = build_network(embedder, settings.head, LABELS).head
    network = Network(embedder.tuned, head, entity_type_count=2)
    features = collate_features([], BatchShape(3, 9, 7, 2, 2), embedder.tuned.input_width)

    def sum_scores(params, features):
        outputs = network.apply({"params": params}, features)
        return outputs["scores"].sum() + outputs["span_scores"].sum()

    function = jax.grad(sum_scores) if pass_name == "backward" else sum_scores
    return jax.make_jaxpr(function)(get_param_shapes(network), features).jaxpr


@pytest.mark.parametrize("pass_name", PASSES)
@pytest.mark.parametrize("head_name", ["malnet", "sa_bilstm", "pooled"])
def test_default_precision_traces_no_cpu_workarounds(head_name, pass_name):
    jaxpr = trace_network(head_name, Precision(), pass_name)
    assert count_barriers(jaxpr) == 0
    assert list_padded_row_counts(jaxpr) == []


@pytest.mark.parametrize("pass_name", PASSES)
def test_cpu_precision_traces_cpu_workarounds(pass_name):
    jaxpr = trace_network("pooled", Precision(use_cpu_kernels=True, row_multiple=16), pass_name)
    assert count_barriers(jaxpr) > 0
    assert (21, 32) in list_padded_row_counts(jaxpr)


def test_null_label_scores_zero_without_null_score():
    overrides = {"head.null_score": False, "head.name": "pooled"}
    _, embedder, network, params = build_tiny_network(overrides)
    (scores,) = score_pairs(network, params, embed_items(embedder, [FIRE]).split_by_example())
    zero_labels = [name for name, score in zip(LABELS.names, scores, strict=True) if score == 0]
    assert zero_labels == ["Other"]


def test_disabling_null_score_requires_null_label():
    settings, embedder, _, _ = build_tiny_network({"head.null_score": False, "head.name": "pooled"})
    with pytest.raises(UserError, match=r"head\.null_score is False, but the data has no null"):
        build_network(embedder, settings.head, LabelSet.from_labels(["cause", "part"]))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"head.name": "os"}, "one of malnet, pooled, sa_bilstm"),
        ({"head.attention_heads": 3}, r"must divide the embedder's width \(16\)"),
        ({"head.name": "sa_bilstm", "head.attention_heads": 8}, r"twice head.lstm_width \(12\)"),
    ],
)
def test_invalid_head_settings_are_rejected(overrides, message):
    with pytest.raises(UserError, match=message):
        build_tiny_network(overrides)
