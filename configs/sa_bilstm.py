"""SA-Bi-LSTM over word vectors, on SemEval's 10 labels. docs/results.md has the score.

    python main.py --config=configs/sa_bilstm.py

--config.data.direction=true trains for the official metric.
"""

from ml_collections import ConfigDict

from relax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.data.dataset = "semeval"
    config.data.direction = False
    config.embedder.name = "spacy/en_core_web_lg"
    config.head.name = "sa_bilstm"
    config.head.attention_residual = False
    config.head.lstm_width = 100
    config.head.word_dropout = 0.4
    config.head.dense_dropout = 0.3
    config.loss.name = "cross_entropy"
    config.optimizer.name = "adamw"
    config.optimizer.learning_rate = 0.002
    config.optimizer.average_decay = 0.998
    config.batch_size = 32
    config.batch_shapes = 4
    config.epochs = 16
    config.patience = 4
    return config
