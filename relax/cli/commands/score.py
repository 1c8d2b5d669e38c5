"""`relax score`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from data_pipelines.io.json_output import encode_json
from relax.cli.flags import add_read_flags, build_read_options

if TYPE_CHECKING:
    from relax.evaluation.scorer import Score

SUMMARY = "score predictions against gold labels, as the official SemEval scorer does"


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    parser.add_argument(
        "predictions", metavar="ANSWERS", help="id and label lines, or the output of predict"
    )
    parser.add_argument(
        "key", metavar="KEY", help="the gold labels: id and label lines, or a labelled data file"
    )
    add_json_flag(parser)
    add_read_flags(parser)


def add_json_flag(parser: ArgumentParser) -> None:
    """Adds `--json`, the `as_json` of `print_score`."""
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")


def run_command(flags: Namespace) -> None:
    """Prints the score of `flags.predictions` against `flags.key`."""
    from relax.evaluation.answer_files import score_files

    print_score(score_files(flags.predictions, flags.key, build_read_options(flags)), flags.json)


def print_score(score: Score, as_json: bool = False) -> None:
    """Prints a table by relation, or the overall metrics as JSON."""
    from relax.evaluation.table import format_table

    print(encode_json(score.report()) if as_json else format_table(score))
