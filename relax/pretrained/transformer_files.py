"""Locates a transformer's files, in a directory or on the hub."""

from pathlib import Path
from typing import NamedTuple

from data_pipelines.errors import UserError
from data_pipelines.features.wordpiece import SETTINGS_FILES
from relax.pretrained import hub
from relax.pretrained.transformer_config import read_config

CONFIG, WEIGHTS = "config.json", "model.safetensors"
TOKENIZER, VOCABULARY = "tokenizer.json", "vocab.txt"


class EncoderFiles(NamedTuple):
    """`tokenizer` is tokenizer.json, or else vocab.txt, the only one with `tokenizer_settings`."""

    directory: Path
    tokenizer: Path
    tokenizer_settings: list[Path]
    commit: str | None  # None for a local directory

    @property
    def paths(self) -> list[Path]:
        """All files that the encoder is read from."""
        config, weights = self.directory / CONFIG, self.directory / WEIGHTS
        return [config, self.tokenizer, *self.tokenizer_settings, weights]


def find_files(name: str, revision: str) -> EncoderFiles:
    """Returns the files of the directory `name`, or else of the hub model `name`.

    Raises:
        UserError: A file is missing or cannot be fetched.
    """
    directory = Path(name).expanduser()
    if not directory.is_dir():
        return fetch_files(name, revision)
    files = EncoderFiles(directory, directory / TOKENIZER, [], None)
    if (directory / VOCABULARY).exists() and not files.tokenizer.exists():
        settings = [directory / file for file in SETTINGS_FILES if (directory / file).exists()]
        files = EncoderFiles(directory, directory / VOCABULARY, settings, None)
    if missing_names := [path.name for path in files.paths if not path.is_file()]:
        raise UserError(
            f"The encoder directory {directory} lacks {', '.join(missing_names)}. "
            "`save_pretrained` on a transformers model and on its tokenizer writes them. It also "
            "has neither ELMo's options.json nor a spaCy model's vocab/key2row."
        )
    return files


def fetch_files(name: str, revision: str, use_tokenizer_settings: bool = True) -> EncoderFiles:
    """Downloads the hub model `name`. vocab.txt is used only if it has no tokenizer.json.

    Raises:
        UserError: A file cannot be fetched, or the architecture is unsupported.
    """
    advice = hub.format_local_copy_advice(f"A directory with {CONFIG}, {TOKENIZER} and {WEIGHTS}")
    directory = hub.fetch_files(name, revision, [CONFIG], advice)
    commit = directory.name
    read_config(directory / CONFIG)  # rejects an unsupported encoder before the large download
    tokenizer = hub.fetch_optional_file(name, commit, TOKENIZER, advice)
    settings = []
    if tokenizer is None:
        tokenizer = hub.fetch_files(name, commit, [VOCABULARY], advice) / VOCABULARY
        for file in SETTINGS_FILES if use_tokenizer_settings else ():
            if path := hub.fetch_optional_file(name, commit, file, advice):
                settings.append(path)
    hub.fetch_files(name, commit, [WEIGHTS], advice)
    return EncoderFiles(directory, tokenizer, settings, commit)
