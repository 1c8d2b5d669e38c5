"""The trainable network: an embedder's tuned stage, a head and an optional tagger."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
from jax import Array
from jax.typing import ArrayLike

from data_pipelines.batching.batch import BatchShape, Features, collate_features
from data_pipelines.errors import UserError
from data_pipelines.schema.label_set import LabelSet
from relax.embedders.base import Embedder, TunedStage
from relax.layers.masking import make_length_mask
from relax.models.head import Head, HeadInputs
from relax.models.heads import find_head
from relax.models.tagger import Tagger
from relax.settings import HeadSettings
from relax.storage.parameters import Params


class Network(nn.Module):
    """Its parameters are `head` and, if they are not empty, `embedder`, `types` and `tagger`.

    `types` is a bias for each label and each pair of entity types.
    """

    embedder: TunedStage
    head: Head
    null_index: int | None = None  # of the null label
    type_pair_count: int = 0  # 0 for no `types`
    entity_type_count: int = 0  # 0 for no `tagger`

    @property
    def unscored_index(self) -> int | None:
        """The index of the label, if any, whose score is a constant threshold of 0."""
        return None if self.head.settings.null_score else self.null_index

    def setup(self) -> None:
        if self.type_pair_count:
            shape = (1 + self.type_pair_count, self.head.labels)  # row 0 is for unknown types
            self.types = self.param("types", nn.initializers.zeros, shape)
        if self.entity_type_count:
            width = self.head.settings.tagger_width
            self.tagger = Tagger(width, self.entity_type_count, self.head.precision)

    def embed(self, features: Features) -> HeadInputs:
        """Applies the tuned stage, and returns the inputs of the head and the tagger."""
        word_mask = make_length_mask(features.word_counts, features.may_be_key.shape[1])
        may_be_key = features.may_be_key if self.head.settings.key_word_rule else word_mask
        return HeadInputs(*self.embedder(features), word_mask, may_be_key, features.entities)

    def encode(self, features: Features) -> Any:
        """Returns the result of `Head.encode`, which is independent of the pairs."""
        return self.head.encode(self.embed(features))

    def score_spans(self, inputs: HeadInputs) -> Array:
        """Returns the tagger's scores, `[sentences, words, lengths, 1 + entity_type_count]`."""
        return self.tagger(inputs.words, inputs.real)

    def score(self, encoded: Any, pairs: Array, pair_types: Array) -> dict[str, Array]:
        """Returns the outputs of `Head.score`, with the `types` bias and the null threshold."""
        outputs = self.head.score(encoded, pairs)
        if self.type_pair_count:
            outputs["scores"] += self.types[pair_types]
        if self.unscored_index is not None:
            outputs["scores"] = outputs["scores"].at[..., self.unscored_index].set(0)
        return outputs

    def __call__(self, features: Features) -> dict[str, Array]:
        """Returns the outputs of `score` and, if there is a tagger, `span_scores`."""
        inputs = self.embed(features)
        outputs = self.score(self.head.encode(inputs), features.pairs, features.pair_types)
        if self.entity_type_count:
            return outputs | {"span_scores": self.score_spans(inputs)}
        return outputs


def build_network(embedder: Embedder, settings: HeadSettings, label_set: LabelSet) -> Network:
    """Returns the network, without parameters.

    Raises:
        UserError: The head is unknown, or `settings` does not suit the embedder or the labels.
    """
    if not settings.null_score and label_set.null_index is None:
        raise UserError("head.null_score is False, but the data has no null label, such as Other.")
    head = find_head(settings.name)(settings, len(label_set.names), embedder.tuned.precision)
    # Markers would leak the gold spans to the tagger.
    has_tagger = settings.tagger_width > 0 and embedder.tokenizer.markers.shares_encoding
    network = Network(
        embedder.tuned,
        head,
        label_set.null_index,
        type_pair_count=len(label_set.type_pairs) if settings.use_types else 0,
        entity_type_count=len(label_set.entity_types) if has_tagger else 0,
    )
    get_param_shapes(network)  # the head validates its widths while it is traced
    return network


@partial(jax.jit, static_argnums=0)
def initialize_params(network: Network, seed: ArrayLike) -> Params:
    """Returns the random initial parameters for `seed`, without any pretrained values."""
    features = collate_features([], BatchShape(1, 2, 2, 2, 1), network.embedder.input_width)
    return dict(network.init(jax.random.key(seed), jax.device_put(features))["params"])


def get_param_shapes(network: Network) -> Params:
    """Returns the parameter pytree with `jax.ShapeDtypeStruct` leaves."""
    return initialize_params.eval_shape(network, 0)
