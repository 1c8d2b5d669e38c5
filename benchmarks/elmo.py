"""ELMo at its released size, relax beside PyTorch, in sentences a second.

    python -m benchmarks.elmo FILE

Both implementations get the same random weights, and the sentences of FILE as character ids.
"""

import argparse
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.elmo_files import RELEASED_OPTIONS, write_elmo
from benchmarks.timing import COMPARISON_HEADER, compare_jobs, describe_processor
from benchmarks.torch_elmo import TorchElmo
from data_pipelines.features.tokenizers import CharacterTokenizer
from data_pipelines.reading import read_records
from data_pipelines.text.words import split_words
from relax.embedders.elmo.frozen import Bilm
from relax.pretrained.elmo_config import read_config
from relax.pretrained.elmo_files import find_files
from relax.runtime.allocator import reuse_freed_memory
from relax.runtime.hardware import resolve_precision

_SAMPLE_SIZE = 8  # the sentences that are encoded one at a time, and whose outputs are compared


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--sentences", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=1)
    flags = parser.parse_args()

    reuse_freed_memory()
    records = islice(read_records(flags.file), flags.sentences)
    words = [split_words(record.text) for record in records]
    sentences = [tokens.ids for tokens in CharacterTokenizer()(words)]
    sample = sentences[:_SAMPLE_SIZE]
    precision = resolve_precision("auto")
    print(f"{describe_processor()}, {precision.dtype}\n\n{COMPARISON_HEADER}")
    with tempfile.TemporaryDirectory() as directory:
        write_elmo(Path(directory), RELEASED_OPTIONS)
        options_path, weights_path = find_files(directory)
        config = read_config(options_path)
        relax_elmo = Bilm(weights_path, config, precision)
        torch_elmo = TorchElmo(weights_path, config, precision.dtype)
        compare_jobs(
            "Encode",
            len(sentences),
            lambda: relax_elmo(sentences),
            lambda: torch_elmo(sentences),
            flags.rounds,
        )
        compare_jobs(
            "Encode, one at a time",
            len(sample),
            lambda: [relax_elmo([sentence]) for sentence in sample],
            lambda: [torch_elmo([sentence]) for sentence in sample],
            flags.rounds,
        )
        difference = np.abs(relax_elmo(sample) - torch_elmo(sample).float().numpy()).max()
    print(f"\nThe outputs differ by at most {difference:.1e}.")


if __name__ == "__main__":
    main()
