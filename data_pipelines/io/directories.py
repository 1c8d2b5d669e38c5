"""Lists the input files of a directory."""

from pathlib import Path

from data_pipelines.errors import UserError


def is_hidden(name: str) -> bool:
    """Returns whether a file or directory name is hidden, as `.git` and `.trash` are."""
    return name.startswith(".")


def list_visible_files(directory: Path) -> list[Path]:
    """Returns the files below `directory`, sorted, without hidden files and hidden directories.

    A symbolic link to a directory is listed as a file, and is not followed.

    Raises:
        UserError: a directory cannot be read.
    """
    files: list[Path] = []
    for parent, subdirectories, names in directory.walk(on_error=_raise_user_error):
        subdirectories[:] = [name for name in subdirectories if not is_hidden(name)]
        files += [parent / name for name in names if not is_hidden(name)]
    return sorted(files)


def _raise_user_error(error: OSError) -> None:
    raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from error
