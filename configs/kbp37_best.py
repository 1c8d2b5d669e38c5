"""The most accurate model on KBP-37: roberta-base with markers and six tuned layers.

python main.py --config=configs/kbp37_best.py --seeds=0,1
"""

from ml_collections import ConfigDict

from relax.config import built_in


def get_config() -> ConfigDict:
    config = built_in("semeval_tuned")
    config.data.dataset = "kbp37"
    config.embedder.context_words = 4
    config.optimizer.encoder_learning_rate = 0.0001
    config.optimizer.average_decay = 0.99
    config.epochs = 2
    return config
