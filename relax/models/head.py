"""The base class of the heads, and their inputs."""

from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
from jax import Array

from data_pipelines.errors import UserError
from relax.runtime.precision import Precision
from relax.settings import HeadSettings


class HeadInputs(NamedTuple):
    """The embedder's outputs, with the masks and entity ranges of the batch."""

    words: Array  # [sentences, words, width]
    summary: Array  # [sentences, width]: a transformer's first token, or else the mean of `words`
    real: Array  # [sentences, words]: False on padding
    may_be_key: Array  # [sentences, words]: True for the candidates of MALNet's key-word list
    entities: Array  # [sentences, entities, 2]: start word and exclusive end


class Head(nn.Module):
    """Scores each label for each entity pair. `labels` is the label count."""

    settings: HeadSettings
    labels: int
    precision: Precision

    # The layers that have one row per label. `--init_from` matches those rows by label name.
    label_layers: ClassVar[tuple[str, ...]] = ("scores",)

    def encode(self, inputs: HeadInputs) -> Any:
        """Returns a pytree of all that is independent of the pair. Axis 0 is `sentences`."""
        raise NotImplementedError

    def score(self, encoded: Any, pairs: Array) -> dict[str, Array]:
        """Returns `scores`, `[sentences, pairs, labels]`, and any named intermediates.

        `encoded` is the result of `encode`. `pairs` is `[sentences, pairs, 2]`: the slots of the
        head entity and the tail entity in `HeadInputs.entities`.
        """
        raise NotImplementedError

    def validate_attention_width(self, width: int, description: str) -> None:
        """Raises `UserError`, naming `description`, unless the head count divides `width`."""
        if width % self.settings.attention_heads:
            raise UserError(
                f"head.attention_heads is {self.settings.attention_heads}, and must divide "
                f"{description} ({width})."
            )
