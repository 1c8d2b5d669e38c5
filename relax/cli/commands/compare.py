"""`relax compare`."""

from argparse import ArgumentParser, Namespace

SUMMARY = "compare runs: mean, standard deviation and significance"

_FORMATS = ("table", "markdown", "latex", "json")
_METRICS = ("macro_f1", "micro_f1", "precision", "recall", "accuracy")


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    add_flag = parser.add_argument
    add_flag(
        "runs", nargs="+", metavar="RUN", help="a run directory, or a directory of seed-N runs"
    )
    add_flag("--format", choices=_FORMATS, default=_FORMATS[0], help="default: %(default)s")
    add_flag("--json", dest="format", action="store_const", const="json", help="--format=json")
    add_flag("--split", choices=("test", "dev"), help="default: test if every run has it, else dev")
    add_flag("--metric", choices=_METRICS, default=_METRICS[0], help="default: %(default)s")


def run_command(flags: Namespace) -> None:
    """Prints the comparison of `flags.runs`."""
    print_comparison(flags.runs, flags.split, flags.metric, flags.format)


def print_comparison(
    run_uris: list[str],
    split: str | None = None,
    metric: str = _METRICS[0],
    output_format: str = _FORMATS[0],
) -> None:
    """Prints the statistics of each group of runs, and a paired test for each two groups."""
    from relax.comparison.groups import read_groups
    from relax.comparison.statistics import compare_groups
    from relax.comparison.tables import format_comparison

    print(format_comparison(compare_groups(read_groups(run_uris), split, metric), output_format))
