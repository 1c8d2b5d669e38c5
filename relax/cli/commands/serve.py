"""`relax serve`."""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from data_pipelines.errors import UserError
from relax.api import load
from relax.cli.flags import add_extraction_flags, add_model_argument
from relax.runtime.allocator import reuse_freed_memory

SUMMARY = "serve a model over HTTP, with a demo page"


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    add_model_argument(parser)
    add_flag = parser.add_argument
    add_flag("--host", default="127.0.0.1", help="the address to bind (default: %(default)s)")
    add_flag(
        "--port",
        type=int,
        default=8000,
        metavar="N",
        help="0 selects a free port (default: %(default)s)",
    )
    add_extraction_flags(parser)


def run_command(flags: Namespace) -> None:
    """Serves until a signal arrives. Raises `UserError` if the `serve` extra is not installed."""
    for package in ("fastapi", "fastapi_offline", "uvicorn"):
        if not find_spec(package):
            raise UserError(f"serve requires {package}. Install the extra: pip install '.[serve]'.")
    from relax.serving.server import serve

    reuse_freed_memory()
    serve(
        lambda: load(flags.model).predictor,
        flags.host,
        flags.port,
        flags.entities,
        flags.threshold,
        flags.type_map,
        flags.language,
    )
