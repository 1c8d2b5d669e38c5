"""Every setting, with its default and its limits. A config file holds what differs from these."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, get_type_hints

from data_pipelines.errors import UserError

# The `embedder.name` of an embedder whose files are inside the model directory.
BUNDLED_ENCODER = "./encoder"
# These locate the data. Runs are compared by its checksums instead.
DATA_LOCATION_KEYS = tuple(
    f"data.{name}" for name in ("dataset", "train", "dev", "test", "score_test")
)


def _make_number(default: float, minimum: float = 0, below: float = float("inf")) -> Any:
    """Returns a field whose value must satisfy `minimum <= value < below`."""
    return field(default=default, metadata={"minimum": minimum, "below": below})


def _make_choice(*choices: str) -> Any:
    """Returns a field whose value must be among `choices`. The first is the default."""
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class DataSettings:
    """A built-in `dataset`, or the user's files."""

    dataset: str = _make_choice("", "semeval", "kbp37", "demo")
    train: str = ""
    dev: str = ""
    test: str = ""
    score_test: bool = True
    direction: bool = True
    cross_validate_below: int = _make_number(0)


@dataclass(frozen=True)
class EmbedderSettings:
    name: str = "FacebookAI/roberta-base"
    revision: str = "main"
    # For transformers.
    layers: int = _make_number(0)
    mean_layers: int = _make_number(7, minimum=1)
    tuned_layers: int = _make_number(0)
    dropout: float = _make_number(0.1, below=1)
    standardize: bool = False
    markers: str = _make_choice("none", "plain", "typed")
    context_words: int = _make_number(0)
    last_layer: str = _make_choice("words", "entities")
    # For word vectors.
    tune_vectors: bool = False
    width: int = _make_number(300, minimum=1)


@dataclass(frozen=True)
class HeadSettings:
    """Each head ignores the settings that do not apply to it."""

    name: str = "malnet"
    null_score: bool = True
    use_types: bool = False
    tagger_width: int = _make_number(0)
    attention_heads: int = _make_number(4, minimum=1)
    lstm_width: int = _make_number(300, minimum=1)
    latent_types: int = _make_number(3, minimum=1)
    position_width: int = _make_number(50, minimum=1)
    max_distance: int = _make_number(50, minimum=1)
    filter_width: int = _make_number(50, minimum=1)
    key_word_filters: int = _make_number(50, minimum=1)
    key_word_weight: float = _make_number(1.0)
    word_dropout: float = _make_number(0.3, below=1)
    lstm_dropout: float = _make_number(0.3, below=1)
    filter_dropout: float = _make_number(0.5, below=1)
    use_filter: bool = True
    use_key_words: bool = True
    key_word_rule: bool = True
    # Departures from the paper.
    attention_residual: bool = True
    entity_residual: bool = True
    key_word_dropout: float = _make_number(0.3, below=1)
    # For heads other than MALNet.
    dense_width: int = _make_number(300, minimum=1)
    dense_dropout: float = _make_number(0.1, below=1)
    mark_entities: bool = False


@dataclass(frozen=True)
class LossSettings:
    name: str = _make_choice("ranking", "cross_entropy")
    scores: str = _make_choice("raw", "softmax")
    wrong: str = _make_choice("best", "all")
    scale: float = _make_number(2.0, minimum=0.001)
    true_margin: float = _make_number(2.5)
    wrong_margin: float = _make_number(0.5)
    null_weight: float = _make_number(1.0)
    teacher_share: float = _make_number(0.5, below=1)
    teacher_temperature: float = _make_number(2.0, minimum=0.1)


@dataclass(frozen=True)
class OptimizerSettings:
    name: str = _make_choice("adadelta", "adamw")
    learning_rate: float = _make_number(1.0)
    rho: float = _make_number(0.9, below=1)
    l2: float = _make_number(1e-5)
    average_decay: float = _make_number(0.995, below=1)
    encoder_learning_rate: float = _make_number(3e-5)
    weight_decay: float = _make_number(0.01)
    schedule: str = _make_choice("constant", "falling")
    layer_decay: float = _make_number(1.0)


@dataclass(frozen=True)
class Settings:
    seed: int = _make_number(0, below=2**32)
    adapt: bool = False
    epochs: int = _make_number(10, minimum=1)
    patience: int = _make_number(3, minimum=1)
    batch_size: int = _make_number(20, minimum=1)
    accumulation: int = _make_number(1, minimum=1)
    checkpoint_seconds: float = _make_number(120.0)
    batch_shapes: int = _make_number(5, minimum=1)
    report: bool = True
    precision: str = _make_choice("auto", "float32", "bfloat16")
    data: DataSettings = DataSettings()
    embedder: EmbedderSettings = EmbedderSettings()
    head: HeadSettings = HeadSettings()
    loss: LossSettings = LossSettings()
    optimizer: OptimizerSettings = OptimizerSettings()


def flatten_keys(
    values: Mapping[str, Any], prefix: str = "", separator: str = "."
) -> dict[str, Any]:
    """Returns nested mappings as one dictionary, with keys such as `head.use_filter`."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten_keys(value, prefix + name + separator, separator)
        else:
            flat[prefix + name] = value
    return flat


def apply_overrides(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """Returns `settings` with `overrides`, by dotted key. Raises `UserError` if one is invalid."""
    values = asdict(settings)
    for key, value in overrides.items():
        *groups, name = key.split(".")
        (values[groups[0]] if groups else values)[name] = value
    return parse_settings(Settings, values)


def parse_settings[SettingsT](
    settings_type: type[SettingsT], values: Mapping[str, Any], prefix: str = ""
) -> SettingsT:
    """Returns settings built from nested mappings.

    Raises:
        UserError: a key is unknown, or its value has the wrong type or is out of range.
    """
    assert is_dataclass(settings_type)
    types = get_type_hints(settings_type)
    limits = {setting.name: setting.metadata for setting in fields(settings_type)}
    arguments = {}
    for name, value in values.items():
        if name not in types:
            raise UserError(f"Unknown config key {prefix}{name}. Known: {', '.join(types)}.")
        if is_dataclass(types[name]) and isinstance(value, Mapping):
            arguments[name] = parse_settings(types[name], value, f"{prefix}{name}.")
        else:
            arguments[name] = _validate_value(prefix + name, value, types[name], limits[name])
    return settings_type(**arguments)


def _validate_value(key: str, value: Any, value_type: type, limits: Mapping[str, Any]) -> Any:
    if value_type is float and type(value) is int:
        value = float(value)
    if type(value) is not value_type:
        expected = f"of type {value_type.__name__}"
    elif "choices" in limits and value not in limits["choices"]:
        expected = "one of " + ", ".join(filter(None, limits["choices"]))
    elif "minimum" in limits and not limits["minimum"] <= value < limits["below"]:
        expected = f"at least {limits['minimum']} and below {limits['below']}"
        expected = expected.removesuffix(" and below inf")
    else:
        return value
    raise UserError(f"Config key {key} must be {expected}, and is {value!r}.")
