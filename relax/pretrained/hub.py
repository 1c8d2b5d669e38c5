"""Fetches a model's files from the Hugging Face hub."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from data_pipelines.errors import UserError

log = logging.getLogger(__name__)


def format_local_copy_advice(alternative: str) -> str:
    """Returns the advice to use the local `alternative` for an embedder that cannot be fetched."""
    return (
        f"{alternative} can be used instead; in training, pass --config.embedder.name=PATH. "
        "`relax export` makes a copy of a trained model that needs no network."
    )


def fetch_files(name: str, revision: str, files: Sequence[str], advice: str) -> Path:
    """Returns the snapshot directory that contains `files`. Its name is their commit.

    Raises:
        UserError: A file cannot be fetched. The message ends with `advice`.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # One request per file, as a mirror may not list a repository. A cached file needs no request.
    for file in files:
        with _convert_fetch_errors(name, revision, file, advice):
            path = try_to_load_from_cache(name, file, revision=revision)
            if not isinstance(path, str):
                size = hf_hub_download(name, file, revision=revision, dry_run=True).file_size
                log.info("Downloading %s of %s (%.1f MB)", file, name, (size or 0) / 1e6)
                path = hf_hub_download(name, file, revision=revision)
        directory = Path(path).parents[file.count("/")]
        revision = directory.name
    return directory


def fetch_optional_file(name: str, commit: str, file: str, advice: str) -> Path | None:
    """Returns the path of `file`, or None if the hub reports that `commit` has no such file.

    `commit` is the name of a directory that `fetch_files` returned.

    Raises:
        UserError: The request fails for any other reason.
    """
    from huggingface_hub import _CACHED_NO_EXIST, constants, try_to_load_from_cache
    from huggingface_hub.file_download import repo_folder_name

    if try_to_load_from_cache(name, file, revision=commit) is _CACHED_NO_EXIST:
        return None
    try:
        return fetch_files(name, commit, [file], advice) / file
    except UserError as error:
        if not _is_file_not_found(error.__cause__):
            raise
    # The client caches this response only if it has the hub's headers, which a mirror may drop.
    # Without the marker, the model would not open offline.
    repository = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=name, repo_type="model"))
    marker = repository / ".no_exist" / commit / file
    with suppress(OSError):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    return None


def _is_file_not_found(error: BaseException | None) -> bool:
    from huggingface_hub import errors

    if isinstance(error, errors.LocalEntryNotFoundError):  # wraps a mirror's plain HTTP 404
        error = error.__cause__
    # Other subclasses with status 404 mean an unknown revision or an inaccessible repository.
    is_plain_404 = type(error) is errors.HfHubHTTPError and error.response.status_code == 404
    return is_plain_404 or isinstance(error, errors.RemoteEntryNotFoundError)


def fetch_directory(name: str, commit: str, directory: str, advice: str) -> None:
    """Adds all files in `directory` to the snapshot of `commit`. Raises `UserError` on failure."""
    from huggingface_hub import snapshot_download

    with _convert_fetch_errors(name, commit, f"{directory} directory", advice):
        snapshot_download(name, revision=commit, allow_patterns=f"{directory}/*")


@contextmanager
def _convert_fetch_errors(
    name: str, revision: str, description: str, advice: str
) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub client, its HTTP library and the OS share no base class
        raise UserError(
            f"{name!r} is not a directory or a file, and its {description} could not be fetched "
            f"from the Hugging Face hub at revision {revision}: {error}\n{advice}"
        ) from error
