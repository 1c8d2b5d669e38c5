"""MALNet over a frozen roberta-base, on KBP-37. docs/results.md has the score.

python main.py --config=configs/kbp37.py
"""

from ml_collections import ConfigDict

from relax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.data.dataset = "kbp37"
    config.head.key_word_weight = 0.2
    config.embedder.standardize = True
    config.loss.wrong = "all"
    config.epochs = 4
    config.batch_shapes = 7
    config.optimizer.average_decay = 0.999
    return config
