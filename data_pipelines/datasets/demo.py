"""The TFDS builder for the bundled demo set."""

from pathlib import Path

from data_pipelines.corpus.splits import hold_out
from data_pipelines.datasets.builder import RelationBuilder
from data_pipelines.reading import read_records
from data_pipelines.schema.records import Record


class Demo(RelationBuilder):
    """630 model-written and model-labelled sentences over four SemEval relations and Other.

    It verifies an installation, and is not a benchmark.
    """

    def find_files(self, data_dir: Path | None) -> dict[str, Path]:
        """Returns the bundled file, and ignores `data_dir`."""
        return {"all": Path(__file__).with_name("demo_sentences.txt")}

    def read_splits(self) -> dict[str, list[Record]]:
        """Returns 450 train, 90 dev and 90 test records."""
        remainder, test = hold_out(list(read_records(self.files["all"])), one_in=7)
        train, dev = hold_out(remainder, one_in=6)
        return {"train": train, "dev": dev, "test": test}
