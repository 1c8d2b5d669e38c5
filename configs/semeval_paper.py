"""MALNet on SemEval with exactly the paper's settings. docs/results.md lists the runs.

python main.py --config=configs/semeval_paper.py
"""

from ml_collections import ConfigDict

from relax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.data.dataset = "semeval"
    config.embedder.name = "elmo"
    config.head.attention_residual = False
    config.head.entity_residual = False
    config.head.key_word_dropout = 0.0
    config.loss.scores = "softmax"
    config.loss.true_margin = 1.0
    config.loss.wrong_margin = 0.0
    config.optimizer.learning_rate = 0.1
    config.optimizer.l2 = 0.001
    config.optimizer.average_decay = 0.0
    # The paper gives no epoch count, so early stopping on the dev set determines it.
    config.epochs = 100
    config.patience = 5
    return config
