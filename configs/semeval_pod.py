"""MALNet on SemEval with a global batch of 256, for many devices.

    python main.py --config=configs/semeval_pod.py

On one small device, add --config.accumulation=8. docs/results.md has the score.
"""

from ml_collections import ConfigDict

from relax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.data.dataset = "semeval"
    config.batch_size = 256
    config.batch_shapes = 4
    config.epochs = 14
    config.patience = 6
    config.optimizer.learning_rate = 1.5
    return config
