"""A small encoder for SemEval, distilled from a large one. docs/results.md has the score.

python main.py --config=configs/semeval_fast.py --teacher=runs/semeval_best
"""

from ml_collections import ConfigDict

from relax.config import built_in


def get_config() -> ConfigDict:
    config = built_in("semeval_tuned")
    config.embedder.name = "intfloat/e5-small-v2"
    config.embedder.layers = 11
    config.embedder.tuned_layers = 8
    config.embedder.context_words = 3
    config.head.dense_width = 384
    config.optimizer.learning_rate = 0.001
    config.optimizer.encoder_learning_rate = 0.0004
    config.optimizer.layer_decay = 0.9
    config.optimizer.average_decay = 0.99
    config.batch_shapes = 6
    config.epochs = 7
    config.patience = 7
    return config
