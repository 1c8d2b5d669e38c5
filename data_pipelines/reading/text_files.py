"""Selects the files that `extract` reads as plain text."""

import logging
import mimetypes
import re
from pathlib import Path

from data_pipelines.errors import UserError
from data_pipelines.io.directories import is_hidden, list_visible_files

log = logging.getLogger(__name__)

_TEXT_EXTENSIONS = (".txt", ".txt.gz")
_MAX_LISTED_FILES = 5
# For each markup format, a pattern for the start of the content, and the extensions.
_MARKUP_FORMATS = {
    "HTML": (r"<!doctype\s+html|<(html|head|body)[\s>]", (".html", ".htm", ".xhtml")),
    "XML": (r"<\?xml\s|<!doctype\s", (".xml",)),
    "RTF": (r"\{\\rtf", (".rtf",)),
    "LaTeX": (r"\\documentclass\b", (".tex",)),
}


def list_text_files(directory: Path) -> list[Path]:
    """Returns the visible `.txt` files below `directory`, sorted, and logs the other files.

    Raises:
        UserError: a directory cannot be read, or there is no such file.
    """
    files = list_visible_files(directory)
    text_files = [file for file in files if _has_text_extension(file.name)]
    skipped = [file.relative_to(directory) for file in files if not _has_text_extension(file.name)]
    listing = ", ".join(map(str, skipped[:_MAX_LISTED_FILES]))
    if len(skipped) > _MAX_LISTED_FILES:
        listing += ", ..."
    if not text_files:
        advice = f" Pass each of its other files by name: {listing}" if skipped else ""
        raise UserError(f"The directory {directory} has no .txt file.{advice}")
    if skipped:
        log.warning(
            "Only .txt files are read from %s. Skipped %d of %d files: %s",
            directory,
            len(skipped),
            len(files),
            listing,
        )
    return text_files


def is_directory_input(path: Path, directory: Path) -> bool:
    """Returns whether `path`, which need not exist yet, is one of `list_text_files(directory)`."""
    path, directory = path.resolve(), directory.resolve()
    return (
        directory in path.parents
        and _has_text_extension(path.name)
        and not any(map(is_hidden, path.relative_to(directory).parts))
    )


def normalize_file_name(name: str) -> str:
    """Returns `name` in lower case and without `.gz`, for a comparison of its extension."""
    return name.lower().removesuffix(".gz")


def validate_plain_text(name: str, head: str) -> None:
    """Raises `UserError` for a known markup format, and warns of any other extension but `.txt`.

    `name` is the file's name, and `head` is the start of its content.
    """
    file_name = normalize_file_name(name)
    start = head.lstrip("\ufeff \t\r\n")
    for format_name, (pattern, extensions) in _MARKUP_FORMATS.items():
        if file_name.endswith(extensions) or re.match(pattern, start, re.IGNORECASE):
            raise UserError(
                f"{name} seems to be {format_name}, which extract cannot read. "
                "Convert it to plain text."
            )
    media_type = mimetypes.guess_file_type(file_name)[0]
    if media_type not in (None, "text/plain"):
        log.warning(
            "%s is read as plain text, including any markup or code, though its extension "
            "indicates %s.",
            name,
            media_type,
        )


def _has_text_extension(name: str) -> bool:
    return name.lower().endswith(_TEXT_EXTENSIONS)
