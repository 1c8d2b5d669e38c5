"""`relax evaluate`."""

from argparse import ArgumentParser, Namespace

from relax.api import load
from relax.cli.commands.score import add_json_flag, print_score
from relax.cli.flags import add_model_argument, add_read_flags, get_read_keywords

SUMMARY = "score a model on a labelled file"


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    add_model_argument(parser)
    parser.add_argument("file", metavar="FILE", help="labelled data, in any supported format")
    add_json_flag(parser)
    add_read_flags(parser)


def run_command(flags: Namespace) -> None:
    """Prints the score of `flags.model` on `flags.file`."""
    print_score(load(flags.model).evaluate(flags.file, **get_read_keywords(flags)), flags.json)
