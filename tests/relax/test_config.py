import pytest

from relax import UserError
from relax.config import load_settings
from relax.settings import LossSettings
from tests.support import ROOT

CONFIG_NAMES = sorted(path.stem for path in (ROOT / "configs").glob("*.py"))


@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_name_and_path_load_equal_settings(name):
    assert load_settings(name, {}) == load_settings(str(ROOT / "configs" / f"{name}.py"), {})


@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_config_selects_dataset(name):
    datasets = {"custom": "", "demo": "demo", "kbp37": "kbp37"}
    assert load_settings(name, {}).data.dataset == datasets.get(name.split("_")[0], "semeval")


@pytest.mark.parametrize(("name", "weight"), [("semeval_paper", 1.0), ("kbp37_paper", 0.2)])
def test_paper_config_matches_table_1(name, weight):
    settings = load_settings(name, {})
    head, loss, optimizer = settings.head, settings.loss, settings.optimizer
    assert (settings.data.dataset, settings.embedder.name) == (name.split("_")[0], "elmo")
    assert {
        "word dropout": head.word_dropout,
        "pos emb dim": head.position_width,
        "LSTM dropout": head.lstm_dropout,
        "LSTM hidden size": head.lstm_width,
        "batch size": settings.batch_size,
        "multi-heads": head.attention_heads,
        "dropout": head.filter_dropout,
        "Regularization": optimizer.l2,
        "learning rate": optimizer.learning_rate,
        "latent_type": head.latent_types,
        "decay rate": optimizer.rho,
        "att_size": head.filter_width,
    } == {
        "word dropout": 0.3,
        "pos emb dim": 50,
        "LSTM dropout": 0.3,
        "LSTM hidden size": 300,
        "batch size": 20,
        "multi-heads": 4,
        "dropout": 0.5,
        "Regularization": 0.001,
        "learning rate": 0.1,
        "latent_type": 3,
        "decay rate": 0.9,
        "att_size": 50,
    }
    assert (head.name, head.key_word_filters, head.key_word_weight) == ("malnet", 50, weight)
    assert loss == LossSettings("ranking", "softmax", "best", 2.0, 1.0, 0.0)
    assert (optimizer.name, head.use_filter, head.use_key_words) == ("adadelta", True, True)
    departures = (head.attention_residual, head.entity_residual, head.key_word_dropout)
    assert not any((*departures, optimizer.average_decay, settings.embedder.standardize))


def test_overrides_are_parsed_as_key_type():
    overrides = {"seed": "3", "head.use_filter": "false", "optimizer.l2": "1e-3", "loss.scale": "1"}
    settings = load_settings("semeval", overrides | {"embedder.revision": "123"})
    assert (settings.seed, settings.optimizer.l2, settings.loss.scale) == (3, 0.001, 1.0)
    assert settings.head.use_filter is False
    assert settings.embedder.revision == "123"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"epoch": "3"}, "Unknown config key epoch. Did you mean epochs"),
        ({"l2": "0"}, "Did you mean optimizer.l2"),
        ({"epochs": "many"}, "epochs must be of type int"),
        ({"epochs": "0"}, "epochs must be at least 1, and is 0"),
        ({"head.word_dropout": "1"}, "below 1"),
        ({"precision": "half"}, "one of auto, float32, bfloat16"),
        ({"optimizer.name": "adamw"}, "learning_rate=0.001"),
    ],
)
def test_invalid_override_is_rejected(overrides, message):
    with pytest.raises(UserError, match=message):
        load_settings("semeval", overrides)


def test_config_file_with_unknown_key_is_rejected(tmp_path):
    path = tmp_path / "config.py"
    path.write_text(
        (ROOT / "configs/demo.py").read_text().replace("config.epochs", "config.rounds")
    )
    with pytest.raises(UserError, match="rounds"):
        load_settings(str(path), {})
