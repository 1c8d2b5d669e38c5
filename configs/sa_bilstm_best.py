"""SA-Bi-LSTM over a frozen roberta-base, on SemEval's 10 labels. docs/results.md has the score.

python main.py --config=configs/sa_bilstm_best.py
"""

from ml_collections import ConfigDict

from relax.config import built_in


def get_config() -> ConfigDict:
    config = built_in("sa_bilstm")
    config.embedder.name = "FacebookAI/roberta-base"
    config.embedder.standardize = True
    config.head.mark_entities = True
    config.head.attention_residual = True
    config.epochs = 10
    return config
