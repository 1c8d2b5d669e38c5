"""`relax inspect`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from data_pipelines.corpus.inspection import inspect_data
from data_pipelines.io.json_output import encode_json
from data_pipelines.reading import RecordReader
from relax.cli.flags import add_file_argument, add_read_flags, build_read_options
from relax.inference.explanation import escape_control_characters

SUMMARY = "show a data file's format, statistics and invalid rows"

_MAX_LISTED_ROWS = 20  # of the duplicates, and of the conflicts


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    add_file_argument(parser)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_read_flags(parser)


def run_command(flags: Namespace) -> None:
    """Prints the inspection of `flags.file`."""
    reader = RecordReader(flags.file, build_read_options(flags), needs_labels=False)
    inspection = inspect_data(reader)
    print(encode_json(inspection) if flags.json else _format_inspection(inspection))


def _format_inspection(inspection: Mapping[str, Any]) -> str:
    word_counts = (f"{name} {count:,}" for name, count in inspection["words"].items())
    summary = {
        "Format": inspection["format"],
        "Offsets": inspection["offsets"],
        "Contents": _format_counts(inspection["counts"]) or "empty",
        "Pairs by split": _format_counts(inspection["splits"]),
        "Excluded rows": _format_counts(inspection["left_out"]),
        "Words per text": ", ".join(word_counts),
        "Entity types": _format_counts(inspection["entity_types"]),
        "Pair rule": inspection["pair_rule"],
    }
    lines = [f"{name}: {value}" for name, value in summary.items() if value]
    lines += ["", f"Labels: {len(inspection['labels'])}"]
    lines += [f"  {count:9,}  {label}" for label, count in inspection["labels"].items()]
    for section in ("remarks", "duplicates", "conflicts", "problems"):
        messages = inspection[section]
        listed = messages[:_MAX_LISTED_ROWS] if section in ("duplicates", "conflicts") else messages
        lines += ["", f"{section.title()}: {len(messages):,}", *(f"  {line}" for line in listed)]
        if len(listed) < len(messages):
            lines.append("  ... --json lists them all.")
    return escape_control_characters("\n".join(lines))


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
