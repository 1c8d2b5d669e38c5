"""Model directories with random parameters, as training would store them."""

import json

from relax.storage.model_directory import ModelWeights, save_embedder, save_model
from relax.storage.spec import ModelSpec
from tests.support import LABELS, build_tiny_network


def save_tiny_model(directory, encoder_name):
    """Saves a model with the pooled head over `encoder_name`, and returns `directory`."""
    overrides = {"embedder.name": str(encoder_name), "embedder.mean_layers": 7}
    settings, embedder, _, params = build_tiny_network(overrides | {"head.name": "pooled"})
    spec = ModelSpec(LABELS, embedder.get_pinned_settings(), settings.head, settings.precision)
    save_embedder(directory, spec, embedder.list_files())
    save_model(directory, spec, ModelWeights(params))
    return directory


def edit_config(directory, remove=(), **fields):
    """Deletes the keys in `remove` from config.json, and sets `fields`."""
    path = directory / "config.json"
    stored = json.loads(path.read_text())
    config = {key: value for key, value in stored.items() if key not in remove}
    path.write_text(json.dumps(config | fields))
