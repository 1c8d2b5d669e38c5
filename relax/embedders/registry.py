"""Selects the embedder class from `embedder.name` and the files at that path."""

from collections.abc import Callable, Iterable
from pathlib import Path

from relax.embedders.base import Embedder
from relax.embedders.elmo.embedder import ElmoEmbedder
from relax.embedders.transformer.embedder import TransformerEmbedder
from relax.embedders.vectors.embedder import VectorEmbedder, is_word_vectors
from relax.pretrained.elmo_files import is_elmo
from relax.runtime.precision import Precision
from relax.settings import EmbedderSettings


def open_embedder(
    settings: EmbedderSettings,
    precision: Precision,
    training_texts: Callable[[], Iterable[str]] = list,
) -> Embedder:
    """Returns the embedder that `settings.name` names, and downloads its files if necessary.

    Trainable word vectors without a stored vocabulary build one from `training_texts()`.

    Raises:
        UserError: A file is missing or invalid, or a setting does not apply to this embedder.
    """
    path = Path(settings.name).expanduser()
    if is_elmo(settings.name, path):
        return ElmoEmbedder(settings, precision)
    if is_word_vectors(settings.name, path):
        return VectorEmbedder(settings, precision, training_texts)
    return TransformerEmbedder(settings, precision)
