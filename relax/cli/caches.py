"""`relax cache`: reports the size of the caches, and clears them."""

import shutil
from contextlib import suppress
from pathlib import Path

from data_pipelines.filesystem.cache_directory import (
    CACHE_SUBDIRECTORY,
    CACHES,
    get_cache_limit,
    get_cache_root,
    list_cache_entries,
)


def clear_caches() -> None:
    """Deletes the entries that relax wrote. Raises `OSError` if one cannot be deleted."""
    for name in CACHES:
        for entry in list_cache_entries(name):
            with suppress(FileNotFoundError):  # a concurrent run deleted it
                if entry.is_dir():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()


def describe_caches() -> str:
    """Returns the cache directory, and a line with the size of each cache."""
    lines = [str(get_cache_root() / CACHE_SUBDIRECTORY)]
    for name in CACHES:
        limit = f" of at most {get_cache_limit() / 1e6:,.0f} MB" if name == "embeddings" else ""
        byte_count = sum(map(_count_bytes, list_cache_entries(name)))
        lines.append(f"  {name:10} {byte_count / 1e6:10,.1f} MB{limit}")
    return "\n".join(lines)


def _count_bytes(entry: Path) -> int:
    return sum(path.stat().st_size for path in (entry, *entry.rglob("*")) if path.is_file())
