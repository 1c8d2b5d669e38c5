"""R-BERT's pooled head over roberta-base with entity markers, on SemEval: the strong baseline.

    python main.py --config=configs/rbert.py

Its score has not been measured.
"""

from ml_collections import ConfigDict

from relax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.data.dataset = "semeval"
    config.embedder.markers = "plain"
    config.embedder.tuned_layers = 4
    config.embedder.mean_layers = 1
    config.head.name = "pooled"
    config.head.dense_width = 768
    config.loss.name = "cross_entropy"
    config.optimizer.name = "adamw"
    config.optimizer.learning_rate = 0.0003
    config.optimizer.encoder_learning_rate = 0.0001
    config.epochs = 3
    return config
