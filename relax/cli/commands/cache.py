"""`relax cache`."""

from argparse import ArgumentParser, Namespace

from relax.cli.caches import clear_caches, describe_caches

SUMMARY = "show the size of each cache, or clear the caches"


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    parser.add_argument("--clear", action="store_true", help="delete all cache entries")


def run_command(flags: Namespace) -> None:
    """Prints the sizes of the caches, after clearing them if requested."""
    if flags.clear:
        clear_caches()
    print(describe_caches())
