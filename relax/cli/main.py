"""The entry point: parses the arguments, runs a command, and maps errors to exit codes."""

import io
import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from data_pipelines.errors import UserError
from relax.cli.commands import COMMANDS
from relax.cli.commands.train import split_overrides
from relax.version import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit code: 0, 2 for a user error, 130 if interrupted, 141 for a closed pipe."""
    _set_up_streams()
    try:
        flags = parse_arguments(sys.argv[1:] if arguments is None else arguments)
        COMMANDS[flags.command].run_command(flags)
        sys.stdout.flush()
    except BrokenPipeError:  # the consumer, such as `head`, has exited
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        if "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized():
            os._exit(2)  # a normal exit would block for minutes on the shutdown barrier
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def parse_arguments(arguments: Sequence[str]) -> Namespace:
    """Returns the flags, with the `--config.KEY=VALUE` flags by key in `overrides`.

    Raises:
        UserError: a `--config.KEY` flag has no value.
        SystemExit: another argument is invalid, or the help or the version was printed.
    """
    if not arguments:
        arguments = ["--help"]
    elif arguments[0].startswith("--") and arguments[0] not in ("--help", "--version"):
        arguments = ["train", *arguments]
    overrides: dict[str, str] = {}
    if arguments[0] == "train":
        overrides, arguments = split_overrides(arguments)
    return _build_parser().parse_args(arguments, Namespace(overrides=overrides))


def _build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="relax",
        description="Classifies the relation between two entities in a sentence.",
        epilog="The default command is train. `relax COMMAND --help` lists a command's flags.",
    )
    parser.add_argument("--version", action="version", version=f"relax {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, command in COMMANDS.items():
        summary = command.SUMMARY
        description = f"{summary[0].upper()}{summary[1:]}."
        command.add_flags(
            subparsers.add_parser(name, help=summary, description=description, allow_abbrev=False)
        )
    return parser


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, since an active progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def _report_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
    """After a failed save, each pending TensorStore write raises on Orbax's closed event loop."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)


def _set_up_streams() -> None:
    sys.unraisablehook = _report_unraisable
    for name in ("relax", "data_pipelines"):
        logger = logging.getLogger(name)
        logger.handlers = [_StderrHandler()]
        logger.propagate = False
        logger.setLevel(logging.INFO)
    # Orbax and TFDS log their progress to absl. asyncio repeats a failed save's error per array.
    for name in ("absl", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding="utf-8", errors="backslashreplace", newline="\n", write_through=False
        )
