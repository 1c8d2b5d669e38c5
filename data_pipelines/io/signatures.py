"""Identifies binary files and archives that relax cannot read, for error messages."""

import re
from collections.abc import Iterable

from data_pipelines.io.lines import find_invalid_character

SIGNATURE_BYTES = 512
SAVE_ADVICE = "Save it as CSV or JSON lines."
EXTRACT_ADVICE = "`relax extract` finds the entities of plain text."
_UNPACK_ADVICE = "Unpack it, and pass the file inside."
_SAVE_TABLE_ADVICE = "Save a table as xlsx or CSV."

# A pattern for the first bytes, the file type, and the advice.
_BINARY_SIGNATURES = (
    (rb"PAR1\x15", "a Parquet file", SAVE_ADVICE),
    (rb"ARROW1|\xff{4}", "an Arrow file", SAVE_ADVICE),
    (rb"SQLite format 3\0", "an SQLite database", "Export its annotations as CSV or JSON lines."),
    (rb"\x80[\x02-\x05]", "a Python pickle", SAVE_ADVICE),
    (rb"\xd0\xcf\x11\xe0", "an Office 97-2003 or encrypted file", _SAVE_TABLE_ADVICE),
    (rb"%PDF-", "a PDF document", f"Save it as text. {EXTRACT_ADVICE}"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image", ""),
    (
        rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd",
        "compressed with bzip2, xz or zstd",
        _UNPACK_ADVICE,
    ),
    (rb"7z\xbc\xaf|Rar!\x1a|(?s:.){257}ustar[\0 ][0 ]", "a tar, 7z or RAR archive", _UNPACK_ADVICE),
)


def describe_unsupported(name: str, file_type: str, advice: str) -> str:
    """Returns the message for the input `name`, which seems to be an unsupported `file_type`."""
    message = f"{name} is in no format that relax knows. It seems to be {file_type}. {advice}"
    return message.rstrip()


def describe_binary(name: str, first_bytes: bytes) -> str | None:
    """Returns the message for a file that starts with a known signature, or else None."""
    for pattern, file_type, advice in _BINARY_SIGNATURES:
        if re.match(pattern, first_bytes):
            return describe_unsupported(name, file_type, advice)
    return None


def describe_undecodable(name: str, head: str) -> str:
    """Returns the message for a file whose first characters, `head`, are not text."""
    sample = head[:256]
    for encoding, high_bytes in (("utf-16-le", sample[1::2]), ("utf-16-be", sample[::2])):
        if sample.count("\0") == high_bytes.count("\0") > 1:
            advice = f"Pass --encoding={encoding}."
            return describe_unsupported(name, "UTF-16 text with no byte order mark", advice)
    if head.count("\0") == 1 and not find_invalid_character(head.replace("\0", "")):
        line_number = head.partition("\0")[0].count("\n") + 1
        return f"{name}:{line_number}: the line has a null character. Remove it."
    return describe_unsupported(name, "binary data", "")


def describe_archive(name: str, member_names: Iterable[str]) -> str:
    """Returns the message for a zip archive that is not an xlsx workbook."""
    if {"word/document.xml", "ppt/presentation.xml", "content.xml"} & set(member_names):
        file_type = "a Word, PowerPoint or OpenDocument file"
        return describe_unsupported(name, file_type, _SAVE_TABLE_ADVICE)
    return f"{name} is a zip archive. Unzip it, and pass the file inside."
