"""The TFDS builder for KBP-37."""

from collections.abc import Mapping
from typing import ClassVar

from data_pipelines.datasets.builder import RelationBuilder
from data_pipelines.datasets.sources import SourceFile
from data_pipelines.reading import read_records
from data_pipelines.schema.records import Record

_BASE_URL = (
    "https://raw.githubusercontent.com/zhangdongxu/kbp37/7d88486ad632a9c6e9fe6adbc2468049e89bc11d/"
)


class Kbp37(RelationBuilder):
    """KBP-37 (Zhang and Wang 2015), with its published splits."""

    SOURCES: ClassVar[Mapping[str, SourceFile]] = {
        "train": SourceFile(
            _BASE_URL + "train.txt",
            "75e12365f6e769f3cd9b186fe6632d4d4c03e0890e3baa683c115dce1f8b2d45",
        ),
        "dev": SourceFile(
            _BASE_URL + "dev.txt",
            "7768ed8e4cc79485ad90491726a4e4a6fe6da7d25787873fd5b5c87d5bbebe68",
        ),
        "test": SourceFile(
            _BASE_URL + "test.txt",
            "e668a2127666d7c46a4519cee9c047b28ad993741eb1c925e5021b3c82b9f664",
        ),
    }

    def read_splits(self) -> dict[str, list[Record]]:
        """Returns the published splits."""
        return {split: list(read_records(path)) for split, path in self.files.items()}
