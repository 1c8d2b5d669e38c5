"""The TFDS builder for SemEval-2010 Task 8."""

from collections.abc import Mapping
from typing import ClassVar

from data_pipelines.corpus.splits import hold_out
from data_pipelines.datasets.builder import RelationBuilder
from data_pipelines.datasets.sources import SourceFile
from data_pipelines.reading import read_records
from data_pipelines.schema.records import Record

_BASE_URL = (
    "https://raw.githubusercontent.com/roomylee/entity-aware-relation-classification/"
    "2737babdcdf8a7c10d3fd20bebadb940c50b58b7/SemEval2010_task8_all_data/"
)


class Semeval(RelationBuilder):
    """SemEval-2010 Task 8 (Hendrickx et al. 2010, CC BY 3.0). Dev is a tenth of train."""

    SOURCES: ClassVar[Mapping[str, SourceFile]] = {
        "train": SourceFile(
            _BASE_URL + "SemEval2010_task8_training/TRAIN_FILE.TXT",
            "c22fee88957d245a4b1650c6743eb8c594dcdeffc6a2aa1fa6cced059eebf0e3",
        ),
        "test": SourceFile(
            _BASE_URL + "SemEval2010_task8_testing_keys/TEST_FILE_FULL.TXT",
            "9ec7a35d5582b4da0fb72aa55a6121bc414ade573459e1dcf68bf189f8c18ae8",
        ),
    }

    def read_splits(self) -> dict[str, list[Record]]:
        """Returns the published test set, and the training file split into train and dev."""
        train, dev = hold_out(list(read_records(self.files["train"])))
        return {"train": train, "dev": dev, "test": list(read_records(self.files["test"]))}
