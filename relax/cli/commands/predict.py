"""`relax predict`."""

import sys
from argparse import ArgumentParser, Namespace

from data_pipelines.errors import UserError
from relax.api import load
from relax.cli.flags import (
    add_file_argument,
    add_model_argument,
    add_read_flags,
    build_read_options,
)
from relax.outputs import writers

SUMMARY = "predict a label for each entity pair in a file"


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    add_model_argument(parser)
    add_file_argument(parser)
    add_flag = parser.add_argument
    add_flag("--top_k", type=int, default=1, metavar="N", help="output the N most probable labels")
    add_flag("--format", choices=("jsonl", "csv", "semeval"), help="default: jsonl")
    add_flag("--explain", action="store_true", help="output each word's attribution to the label")
    add_read_flags(parser)


def run_command(flags: Namespace) -> None:
    """Streams the predictions for `flags.file`. Raises `UserError` for conflicting flags."""
    if flags.format == "semeval" and flags.top_k > 1:
        raise UserError(
            f"--top_k={flags.top_k} requires --format=jsonl or --format=csv: --format=semeval has "
            "one label for each pair."
        )
    if flags.explain and flags.format not in (None, "jsonl"):
        raise UserError(
            f"--explain cannot be combined with --format={flags.format}: it writes JSON lines, or "
            "colored text on a terminal."
        )
    model = load(flags.model)
    options = build_read_options(flags)
    results = model.predictor.stream_predictions(flags.file, flags.top_k, options, flags.explain)
    if flags.format == "csv":
        top_k = min(flags.top_k, len(model.labels))
        writers.write_csv(results, sys.stdout, top_k, options.skip_bad_rows)
    elif flags.format == "semeval":
        writers.write_semeval(results, sys.stdout)
    elif flags.explain and not flags.format and sys.stdout.isatty():
        writers.write_colored_explanations(results, sys.stdout)
    else:
        writers.write_jsonl(results, sys.stdout)
