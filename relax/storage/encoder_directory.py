"""The encoder files that a model directory bundles, and their checksums."""

import glob
import json
import shutil
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from data_pipelines.errors import UserError
from data_pipelines.filesystem.atomic_write import write_atomically
from relax.storage.json_files import write_json

# Lists the files that relax wrote. A run has it from its start, before it has a model config.
MANIFEST = "checksums.json"
_CHUNK_SIZE = 2**24  # large, since a background thread waits for the GIL after each chunk

type Checksums = dict[str, int]  # CRC-32, by file name


def compute_crc32(source: Path | bytes) -> int:
    """Returns the CRC-32 of a file or of bytes."""
    if isinstance(source, bytes):
        return zlib.crc32(source)
    checksum = 0
    with source.open("rb") as stream:
        while chunk := stream.read(_CHUNK_SIZE):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def parse_checksums(document: object, path: Path) -> Checksums:
    """Returns `document`, read from `path`. Raises `UserError` unless its keys are file names."""
    if not isinstance(document, dict) or not all(
        Path(name).name == name and name not in ("", "..") and isinstance(checksum, int)
        for name, checksum in document.items()
    ):
        raise UserError(f"{path} is corrupt: expected checksums by file name, got {document!r}.")
    return document


def read_manifest(directory: Path) -> Checksums:
    """Returns the checksums in `MANIFEST`. Earlier releases stored none."""
    path = directory / MANIFEST
    try:
        document = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read: {error}.") from error
    return parse_checksums(document, path)


def write_files(directory: Path, files: Mapping[str, Path | bytes]) -> Checksums:
    """Replaces the files of the previous call with `files`, and returns their checksums.

    Every other file is kept.
    """
    checksums = {name: compute_crc32(source) for name, source in files.items()}
    previous: Checksums = {}
    with suppress(UserError):  # a corrupt manifest is replaced
        previous = read_manifest(directory)
    for name, checksum in previous.items():
        path = directory / name
        if name not in files and path.is_file() and compute_crc32(path) == checksum:
            path.unlink()
        for temporary_path in directory.glob(f".{glob.escape(name)}.{'[0-9a-f]' * 32}.draft"):
            temporary_path.unlink()
    if not files:
        (directory / MANIFEST).unlink(missing_ok=True)
        return checksums
    write_json(directory / MANIFEST, checksums)  # first, so that it covers an interrupted copy
    for name, source in files.items():
        with write_atomically(directory / name) as temporary_path:
            if isinstance(source, bytes):
                temporary_path.write_bytes(source)
            else:
                shutil.copyfile(source, temporary_path)
    return checksums


@contextmanager
def verify_in_background(directory: Path, checksums: Checksums) -> Iterator[None]:
    """Raises `UserError` on exit if a file of `checksums` is missing or has changed.

    zlib releases the GIL, so the files are read while the body traces the network. This error
    replaces one from the body, of which a corrupt file is the likely cause.
    """
    with ThreadPoolExecutor(1) as executor:
        verification = executor.submit(_verify_files, directory, checksums)
        try:
            yield
        finally:
            verification.result()


def _verify_files(directory: Path, checksums: Checksums) -> None:
    for name, expected in checksums.items():
        path = directory / name
        try:
            actual = compute_crc32(path)
        except OSError as error:
            raise UserError(f"Cannot read the encoder file {path}: {error.strerror}.") from error
        if actual != expected:
            raise UserError(
                f"{path} is corrupt or was replaced: its CRC-32 is {actual}, and the model was "
                f"trained with {expected}. Restore the file from a copy of the model."
            )


@contextmanager
def report_unlisted_files(directory: Path, checksums: Checksums) -> Iterator[None]:
    """Adds the files outside `checksums` to an error. They can select another embedder kind."""
    try:
        yield
    except UserError as error:
        names = {path.name for path in directory.glob("[!.]*")} - {MANIFEST, *checksums}
        if not (checksums and names):
            raise
        raise UserError(
            f"{error}\nThe model was not trained with {', '.join(sorted(names))}. "
            f"Move those files out of {directory}."
        ) from error
