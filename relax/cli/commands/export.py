"""`relax export`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from relax.cli.flags import add_model_argument, parse_local_path

log = logging.getLogger(__name__)

SUMMARY = "write a model directory that loads offline"


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    add_model_argument(parser)
    parser.add_argument(
        "output_directory", type=parse_local_path, metavar="DIR", help="a new or empty directory"
    )
    parser.add_argument(
        "--compact",
        action="store_true",
        help="quantize the tuned layers to four bits, and do not bundle a Hugging Face encoder",
    )


def run_command(flags: Namespace) -> None:
    """Exports `flags.model`, and prints the output directory."""
    from relax.backends.jax.export import export_model
    from relax.backends.jax.loading import load_model
    from relax.extraction.extractor import DEFAULT_NER, get_default_entity_source

    source = load_model(flags.model)
    export_model(source, Path(flags.output_directory), flags.compact)
    print(flags.output_directory)
    if not flags.compact and get_default_entity_source(source.predictor) == DEFAULT_NER:
        log.info(
            "This model has no entity tagger, so `extract` would download %s. Offline, set "
            "--entities to a local copy of that model, a file of names, or nouns.",
            DEFAULT_NER,
        )
