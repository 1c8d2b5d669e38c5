"""The flags and value parsers that several commands share."""

import os
import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from typing import Any

from data_pipelines.reading import ReadOptions
from data_pipelines.reading.sources import FORMAT_NAMES

ENCODING_HELP = "the text encoding, unless it is UTF-8, UTF-16 or UTF-32"
_LANGUAGE_HELP = "the language for sentence segmentation, such as ru (default: detected)"


def parse_path(text: str) -> str:
    """Expands a leading `~`, which a shell does not do in `--flag=~/file`."""
    return os.path.expanduser(text)  # noqa: PTH111  `Path` would collapse the `//` of a URI


def parse_local_path(text: str) -> str:
    """Like `parse_path`, but raises `ArgumentTypeError` for a URI."""
    if "://" in text:
        raise ArgumentTypeError(f"expected a local path, not {text!r}")
    return parse_path(text)


def _parse_type_map(text: str) -> dict[str, str]:
    pairs = [re.split("=" if "=" in entry else ":", entry) for entry in text.split(",")]
    if any(len(pair) != 2 for pair in pairs):
        raise ArgumentTypeError(f"expected pairs, as in PER=Person,LOC=Place, not {text!r}")
    return {old.strip(): new.strip() for old, new in pairs}


def add_model_argument(parser: ArgumentParser) -> None:
    """Adds the positional `model`."""
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a run directory, a model directory, a Hugging Face id, or semeval (built in)",
    )


def add_file_argument(parser: ArgumentParser) -> None:
    """Adds the positional `file`, for a source of records."""
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a file in any supported format, a brat directory, or - for standard input",
    )


def add_extraction_flags(parser: ArgumentParser) -> None:
    """Adds the options of an `Extractor`."""
    add_flag = parser.add_argument
    add_flag(
        "--threshold",
        type=float,
        metavar="P",
        help="the minimum probability of a triple (default: fitted on the dev set)",
    )
    add_flag(
        "--entities",
        type=parse_path,
        metavar="SOURCE",
        help="the source of entities: tagger, nouns, a file of names, or a Hugging Face id",
    )
    add_flag("--type_map", type=_parse_type_map, metavar="OLD=NEW,...", help="rename entity types")
    add_flag("--language", default="", metavar="CODE", help=_LANGUAGE_HELP)


def add_read_flags(parser: ArgumentParser, with_split: bool = True) -> None:
    """Adds a flag for each field of `ReadOptions`."""
    add_flag = parser.add_argument_group("input options", argument_default=SUPPRESS).add_argument
    format_names = ", ".join(FORMAT_NAMES)
    add_flag("--input_format", metavar="NAME", help=f"{format_names} (default: detected)")
    add_flag("--encoding", metavar="NAME", help=ENCODING_HELP)
    add_flag(
        "--columns",
        metavar="text=NAME,...",
        help="the column names of text, head, tail, label and other fields",
    )
    add_flag(
        "--offsets",
        metavar="TERMS",
        help="the offset convention, such as exclusive, inclusive or utf16",
    )
    add_flag(
        "--null_label",
        metavar="LABEL",
        help="the label that means no relation, or a comma-separated list",
    )
    add_flag(
        "--label_names",
        type=parse_path,
        metavar="A,B|FILE",
        help="the names of integer labels, from index 0",
    )
    add_flag(
        "--symmetric", action="append", metavar="LABEL", help="an undirected relation; repeatable"
    )
    add_flag("--language", metavar="CODE", help=_LANGUAGE_HELP)
    add_flag("--group_by", metavar="FIELD", help="the field that identifies a row's document")
    add_flag("--skip_bad_rows", action="store_true", help="skip invalid rows instead of failing")
    if with_split:
        add_flag("--split", metavar="NAME", help="read only this split of the file")


def get_read_keywords(flags: Namespace) -> dict[str, Any]:
    """Returns the flags of `add_read_flags` that were given, as keywords of `ReadOptions`."""
    names = (field.name for field in fields(ReadOptions))
    return {name: getattr(flags, name) for name in names if name in flags}


def build_read_options(flags: Namespace) -> ReadOptions:
    """Returns the options that `flags` select. Raises `UserError` for an invalid value."""
    return ReadOptions(**get_read_keywords(flags))
