"""MALNet on KBP-37 with exactly the paper's settings. docs/results.md lists the runs.

python main.py --config=configs/kbp37_paper.py
"""

from ml_collections import ConfigDict

from relax.config import built_in


def get_config() -> ConfigDict:
    config = built_in("semeval_paper")
    config.data.dataset = "kbp37"
    config.head.key_word_weight = 0.2
    config.batch_shapes = 7
    return config
