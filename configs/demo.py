"""MALNet over all-MiniLM-L6-v2, on the bundled sentences, which are model-written and -labelled.

make demo
"""

from ml_collections import ConfigDict

from relax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.data.dataset = "demo"
    config.embedder.name = "sentence-transformers/all-MiniLM-L6-v2"
    config.embedder.mean_layers = 4
    config.batch_shapes = 1
    config.epochs = 20
    config.patience = 6
    return config
