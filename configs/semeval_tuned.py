"""roberta-base with markers and six tuned layers, on SemEval. docs/results.md has the score.

python main.py --config=configs/semeval_tuned.py
"""

from ml_collections import ConfigDict

from relax.config import built_in


def get_config() -> ConfigDict:
    config = built_in("rbert")
    config.embedder.tuned_layers = 6
    config.embedder.context_words = 2
    config.embedder.last_layer = "entities"
    config.batch_size = 32
    config.batch_shapes = 7
    config.checkpoint_seconds = 600.0  # a checkpoint is 700 MB
    config.optimizer.encoder_learning_rate = 0.0002
    config.optimizer.average_decay = 0.95
    config.optimizer.schedule = "falling"
    return config
