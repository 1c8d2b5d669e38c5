"""`relax extract`."""

import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from data_pipelines.errors import UserError
from data_pipelines.filesystem.hashing import hash_file, hash_values
from relax.api import load
from relax.cli.flags import (
    ENCODING_HELP,
    add_extraction_flags,
    add_model_argument,
    parse_local_path,
)
from relax.outputs.triples import TRIPLE_FORMATS

if TYPE_CHECKING:
    from relax.extraction.passages import Passage

SUMMARY = "extract (subject, relation, object) triples from documents"

# The extensions of JSON lines, and those that imply no format.
_JSON_LINES_EXTENSION = re.compile(r"(\.(jsonl|jsonlines|jl|ndjson|txt|out|log|tmp|v?\d+))?")


def add_flags(parser: ArgumentParser) -> None:
    """Adds this command's flags to `parser`."""
    add_model_argument(parser)
    add_flag = parser.add_argument
    add_flag(
        "file",
        metavar="FILE",
        help="text, JSON lines, a table, a directory of .txt files, or - for standard input",
    )
    add_flag(
        "--output",
        type=parse_local_path,
        metavar="FILE",
        help="write to this file, and resume it after an interruption (default: standard output)",
    )
    add_flag(
        "--format", choices=TRIPLE_FORMATS, help="default: the extension of --output, or jsonl"
    )
    add_flag("--encoding", default="", metavar="NAME", help=ENCODING_HELP)
    add_extraction_flags(parser)


def run_command(flags: Namespace) -> None:
    """Streams the triples of `flags.file`. Raises `UserError` for an unusable `--output`."""
    from data_pipelines.reading.text_files import is_directory_input
    from data_pipelines.reading.texts import read_texts
    from relax.extraction.extractor import Extractor
    from relax.extraction.resumable import write_resumably

    header, format_triple = TRIPLE_FORMATS[flags.format or _infer_format(flags.output or "")]
    if flags.output and is_directory_input(Path(flags.output), Path(flags.file)):
        raise UserError(
            f"--output={flags.output} would be read as one of the documents in {flags.file}. "
            "Use another directory, or the extension .jsonl or .csv."
        )
    predictor = load(flags.model).predictor
    extractor = Extractor(
        predictor, flags.entities, flags.threshold, flags.type_map, flags.encoding, flags.language
    )
    documents = extractor.validate_documents(read_texts(flags.file, flags.encoding))
    batches = extractor.batch_passages(documents)

    def extract_lines(passages: list[Passage]) -> Iterator[str]:
        return (format_triple(triple) for _, triple in extractor(passages))

    if flags.output:
        job_digest = _hash_job(predictor.fingerprint, flags, header)
        write_resumably(Path(flags.output), job_digest, header, batches, extract_lines)
    else:
        sys.stdout.write(header)
        for passages in batches:
            sys.stdout.writelines(extract_lines(passages))
            sys.stdout.flush()


def _infer_format(output: str) -> str:
    extension = Path(output).suffix.lower()
    if extension != ".csv" and not _JSON_LINES_EXTENSION.fullmatch(extension):
        raise UserError(
            f"--output={output}: extract writes JSON lines or CSV, not {extension}. Use the "
            "extension .jsonl or .csv, or keep this name and pass --format=jsonl or --format=csv."
        )
    return "csv" if extension == ".csv" else "jsonl"


def _hash_job(model_fingerprint: str, flags: Namespace, header: str) -> str:
    """Returns a digest of all that must be unchanged for a job to resume, except its input."""
    entity_source = flags.entities
    if entity_source and Path(entity_source).is_file():
        entity_source = hash_file(Path(entity_source))
    digest = hash_values(model_fingerprint, entity_source, flags.threshold, flags.type_map)
    return hash_values(digest, flags.language, header)
