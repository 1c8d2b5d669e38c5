"""The most accurate model on SemEval: roberta-base with markers and nine tuned layers.

python main.py --config=configs/semeval_best.py --seeds=0,1,2
"""

from ml_collections import ConfigDict

from relax.config import built_in


def get_config() -> ConfigDict:
    config = built_in("semeval_tuned")
    config.embedder.tuned_layers = 9
    config.embedder.context_words = 4
    config.optimizer.encoder_learning_rate = 0.00015
    config.optimizer.layer_decay = 0.9
    config.optimizer.average_decay = 0.99
    config.epochs = 5
    config.patience = 5
    return config
