"""`relax report`."""

from argparse import ArgumentParser, Namespace

from relax.cli.flags import parse_local_path

SUMMARY = "write an HTML report of a finished run"


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    parser.add_argument("run", metavar="RUN", help="a run directory")
    parser.add_argument(
        "--output",
        type=parse_local_path,
        metavar="FILE",
        help="default: report.html in the run directory",
    )


def run_command(flags: Namespace) -> None:
    """Writes the report of `flags.run`, and prints its path."""
    from relax.reporting.report import create_report

    print(create_report(flags.run, flags.output))
