"""Resolves a model name to a directory: local, built in, or downloaded from the hub."""

import re
from contextlib import suppress
from pathlib import Path

from data_pipelines.errors import UserError
from relax.pretrained import hub
from relax.settings import BUNDLED_ENCODER
from relax.storage.json_files import read_versioned_json
from relax.storage.model_directory import CARD, CONFIG, WEIGHTS, read_spec

_BUILT_IN_DIRECTORY = Path(__file__).parent.parent / "built_in"
# `runs/NAME` is the default run directory. If it is missing, it must not resolve to a hub model.
_HUB_ID = re.compile(r"(?!runs/)(?P<name>(?P<owner>\w[\w.-]*)/\w[\w.-]*)(@(?P<revision>\S+))?")


def resolve_model_directory(name: str) -> Path:
    """Returns a directory with a config.json. A plausible local path is never sent to the hub.

    Raises:
        UserError: `name` is no run or model directory, built-in model or hub id of a model.
    """
    directory = Path(name).expanduser()
    built_in = {path.name: path for path in sorted(_BUILT_IN_DIRECTORY.glob("*"))}
    if (directory / CONFIG).is_file():
        return directory
    if name in built_in:
        return built_in[name]
    if (match := _HUB_ID.fullmatch(name)) and not Path(match["owner"]).exists():
        return _download_model(match["name"], match["revision"] or "main")
    reason = f"has no {CONFIG}" if directory.is_dir() else "is not a directory"
    raise UserError(
        f"{directory} {reason}. Expected a run directory, a model directory, a hub id, or a "
        f"built-in model: {', '.join(built_in)}."
    )


def _download_model(name: str, revision: str) -> Path:
    advice = "Expected a run directory, a model directory, or the hub id of a model directory."
    directory = hub.fetch_files(name, revision, [CONFIG], advice)
    if "model" in read_versioned_json(directory / CONFIG):
        raise UserError(f"{name} is a run directory. Upload the model directory inside it.")
    hub.fetch_files(name, directory.name, [WEIGHTS], advice)
    with suppress(UserError):  # the card is optional; an export copies it for its attribution
        hub.fetch_files(name, directory.name, [CARD], advice)
    if read_spec(directory).embedder.name == BUNDLED_ENCODER:
        hub.fetch_directory(name, directory.name, Path(BUNDLED_ENCODER).name, advice)
    return directory
