"""Locates ELMo's options.json and weights.hdf5, in a directory or by download."""

from pathlib import Path

from data_pipelines.errors import UserError
from data_pipelines.filesystem.cache_directory import create_cache_directory
from data_pipelines.filesystem.downloads import download_file

OPTIONS_FILE, WEIGHTS_FILE = "options.json", "weights.hdf5"
_RELEASED_NAME = "elmo"
_RELEASED_URL_PREFIX = (
    "https://s3-us-west-2.amazonaws.com/allennlp/models/elmo/2x4096_512_2048cnn_2xhighway/"
    "elmo_2x4096_512_2048cnn_2xhighway_"
)


def is_elmo(name: str, path: Path) -> bool:
    """Returns whether `name`, which expands to `path`, is an ELMo directory or `elmo`."""
    return _has_options_file(path) if path.is_dir() else name == _RELEASED_NAME


def find_files(name: str) -> tuple[Path, Path]:
    """Returns the options and weights paths in the directory `name`, or of the released model.

    Raises:
        UserError: The download fails, or the directory does not have exactly one of each file.
    """
    directory = Path(name).expanduser()
    if not _has_options_file(directory):
        directory = _download_released_model()
    options_paths = sorted(directory.glob(f"*{OPTIONS_FILE}"))
    weights_paths = sorted(directory.glob(f"*{WEIGHTS_FILE}"))
    if len(options_paths) != 1 or len(weights_paths) != 1:
        raise UserError(
            f"{directory} must contain one file that ends in {OPTIONS_FILE} and one that ends in "
            f"{WEIGHTS_FILE}. It has {len(options_paths)} and {len(weights_paths)}."
        )
    return options_paths[0], weights_paths[0]


def _has_options_file(directory: Path) -> bool:
    return directory.is_dir() and any(directory.glob(f"*{OPTIONS_FILE}"))


def _download_released_model() -> Path:
    directory = create_cache_directory("relax-data") / "downloads" / _RELEASED_NAME
    try:
        for file_name in (OPTIONS_FILE, WEIGHTS_FILE):
            if not (directory / file_name).exists():
                download_file(_RELEASED_URL_PREFIX + file_name, directory / file_name)
    except UserError as error:
        raise UserError(
            f"{error}\nA directory with ELMo's {OPTIONS_FILE} and {WEIGHTS_FILE} can be used "
            "instead: --config.embedder.name=DIR"
        ) from error
    return directory
