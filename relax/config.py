"""Loads config files and overrides. Only this module uses `ConfigDict`; others take `Settings`."""

import ast
import difflib
import runpy
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from data_pipelines.errors import UserError
from relax.settings import Settings, apply_overrides, flatten_keys, parse_settings

_PACKAGE = Path(__file__).parent
# A wheel carries the configs inside the package; a checkout has them beside it.
_CONFIG_DIRECTORY = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs"


def defaults() -> ConfigDict:
    """Returns the default settings, for a config file to modify. Unknown keys are rejected."""
    return ConfigDict(asdict(Settings())).lock()


def built_in(name: str) -> ConfigDict:
    """Returns the built-in config `name`, for a config file to modify."""
    return runpy.run_path(str(_CONFIG_DIRECTORY / f"{name}.py"))["get_config"]()


def load_settings(config: str | None, overrides: Mapping[str, Any]) -> Settings:
    """Returns the settings of `config`, a path or a built-in name, with `overrides` applied.

    `overrides` has dotted keys, such as `head.use_filter`. A string is parsed as its key's type.

    Raises:
        UserError: `config` does not exist or fails to run, or a key or a value is invalid.
    """
    settings = parse_settings(Settings, {} if config is None else _run_config_file(config))
    values, parsed_overrides = flatten_keys(asdict(settings)), {}
    for key, value in overrides.items():
        if key not in values:
            matches = [name for name in values if name.endswith(f".{key}")]
            matches = matches or difflib.get_close_matches(key, values, n=1)
            hint = f"Did you mean {matches[0]}?" if matches else "--print_config lists them all."
            raise UserError(f"Unknown config key {key}. {hint}")
        needs_parsing = isinstance(value, str) and not isinstance(values[key], str)
        parsed_overrides[key] = _parse_literal(value) if needs_parsing else value
    settings = apply_overrides(settings, parsed_overrides)
    if settings.optimizer.name == "adamw" and settings.optimizer.learning_rate >= 0.1:
        raise UserError(
            f"optimizer.learning_rate={settings.optimizer.learning_rate} suits Adadelta, and AdamW "
            "would diverge. Add --config.optimizer.learning_rate=0.001, or a similar value."
        )
    return settings


def _parse_literal(text: str) -> object:
    try:
        return ast.literal_eval(text.capitalize())
    except ValueError, SyntaxError:
        return text  # `parse_settings` then reports the expected type


def _run_config_file(config: str) -> dict[str, Any]:
    built_in_paths = {path.stem: path for path in sorted(_CONFIG_DIRECTORY.glob("*.py"))}
    path = Path(config) if Path(config).is_file() else built_in_paths.get(config)
    if path is None:
        raise UserError(
            f"The config {config} is neither a file nor a built-in name: "
            f"{', '.join(built_in_paths)}."
        )
    try:
        return dict(runpy.run_path(str(path))["get_config"]().to_dict())
    except Exception as error:  # the file is arbitrary user code
        raise UserError(
            f"{path} must define get_config(), which returns a ConfigDict. "
            f"It raised {type(error).__name__}: {error}"
        ) from error
