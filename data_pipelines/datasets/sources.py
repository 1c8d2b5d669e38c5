"""Finds a benchmark's files in `data_dir`, or downloads and verifies them."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from data_pipelines.errors import UserError
from data_pipelines.filesystem.cache_directory import create_cache_directory
from data_pipelines.filesystem.downloads import download_file
from data_pipelines.filesystem.hashing import hash_file

log = logging.getLogger(__name__)


class SourceFile(NamedTuple):
    """A published file of a benchmark."""

    url: str
    sha256: str

    @property
    def name(self) -> str:
        """The last component of `url`."""
        return self.url.rsplit("/", 1)[1]


def resolve_source_files(
    dataset: str, sources: Mapping[str, SourceFile], data_dir: Path | None
) -> dict[str, Path]:
    """Returns the path of each of `sources`. Downloads only if `data_dir` is None.

    Raises:
        UserError: a download fails, or `data_dir` lacks a file.
    """
    if data_dir is not None:
        return _find_local_files(dataset, sources, data_dir)
    directory = create_cache_directory("relax-data") / "downloads" / dataset
    for source in sources.values():
        path = directory / source.name
        if not path.exists() or hash_file(path) != source.sha256:
            try:
                download_file(source.url, path, source.sha256)
            except UserError as error:
                raise UserError(
                    f"{error}\nPut these files in a directory, and pass it as --data_dir:"
                    f"{_format_sources(sources)}"
                ) from error
    return {split: directory / source.name for split, source in sources.items()}


def _find_local_files(
    dataset: str, sources: Mapping[str, SourceFile], data_dir: Path
) -> dict[str, Path]:
    for directory in (data_dir / dataset, data_dir):
        paths_by_name = {
            path.name.lower(): path for path in sorted(directory.glob("*")) if path.is_file()
        }
        if all(source.name.lower() in paths_by_name for source in sources.values()):
            files = {split: paths_by_name[source.name.lower()] for split, source in sources.items()}
            for split, path in files.items():
                if hash_file(path) != sources[split].sha256:
                    log.warning(
                        "%s is not the published file, so scores may not be comparable.", path
                    )
            return files
    raise UserError(
        f"Neither {data_dir} nor {data_dir / dataset} contains all of these files. Put them in "
        f"either directory, or omit --data_dir to download them:{_format_sources(sources)}"
    )


def _format_sources(sources: Mapping[str, SourceFile]) -> str:
    return "".join(f"\n  {source.name}, from {source.url}" for source in sources.values())
