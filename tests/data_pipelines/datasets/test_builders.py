import hashlib
import logging
from collections import Counter

import pytest

from data_pipelines.datasets import Demo, Kbp37, Semeval
from data_pipelines.datasets.sources import SourceFile
from data_pipelines.errors import UserError
from data_pipelines.reading import read_records
from data_pipelines.schema.records import PLACEHOLDER
from tests.support import DEMO, serve_directory


@pytest.fixture(scope="module")
def semeval_splits(shared):
    return Semeval(shared).load()


@pytest.fixture(scope="module")
def kbp37_splits(shared):
    return Kbp37(shared / "kbp37").load()


@pytest.fixture(scope="module")
def demo_splits():
    return Demo().load()


def count_labels(records):
    return Counter(record.label for record in records)


def test_semeval_test_set_equals_published_file(semeval_splits, shared):
    assert semeval_splits["test"] == list(read_records(shared / "semeval" / "TEST_FILE_FULL.TXT"))


def test_semeval_split_sizes(semeval_splits):
    assert [len(records) for records in semeval_splits.values()] == [7201, 799, 2717]


def test_semeval_dev_set_is_stratified(semeval_splits):
    train, dev = count_labels(semeval_splits["train"]), count_labels(semeval_splits["dev"])
    assert all(abs(dev[label] - (dev + train)[label] / 10) < 2 for label in train)


def test_semeval_label_with_one_record_stays_in_train(semeval_splits):
    assert count_labels(semeval_splits["train"])["Entity-Destination(e2,e1)"] == 1


def test_semeval_train_and_dev_share_no_text(semeval_splits):
    train_texts = {record.text for record in semeval_splits["train"]}
    assert train_texts.isdisjoint(record.text for record in semeval_splits["dev"])


def test_kbp37_checksums_match_published_files(shared):
    expected = [source.sha256 for source in Kbp37.SOURCES.values()]
    assert list(Kbp37(shared / "kbp37").checksums.values()) == expected


def test_kbp37_split_sizes(kbp37_splits):
    assert [len(records) for records in kbp37_splits.values()] == [15917, 1724, 3405]


def test_kbp37_empty_entities_get_placeholder(kbp37_splits):
    def has_placeholder(record):
        return PLACEHOLDER in (record.text[start:end] for start, end in record.offsets)

    counts = [sum(map(has_placeholder, records)) for records in kbp37_splits.values()]
    assert counts == [110, 10, 26]


def test_demo_texts_are_distinct(demo_splits):
    assert len({record.text for records in demo_splits.values() for record in records}) == 630


def test_demo_labels_are_balanced(demo_splits):
    counts = [set(count_labels(records).values()) for records in demo_splits.values()]
    assert counts == [{50}, {10}, {10}]


@pytest.fixture
def server_directory(tmp_path, monkeypatch):
    """Points the KBP-37 sources at a directory that is served on loopback."""
    monkeypatch.setenv("RELAX_CACHE_DIR", str(tmp_path / "cache"))
    content = DEMO.read_bytes()
    with serve_directory(tmp_path) as base_url:
        sources = {}
        for split in Kbp37.SOURCES:
            (tmp_path / f"{split}.txt").write_bytes(content)
            url = f"{base_url}/{split}.txt"
            sources[split] = SourceFile(url, hashlib.sha256(content).hexdigest())
        monkeypatch.setattr(Kbp37, "SOURCES", sources)
        yield tmp_path


def test_download_logs_file_size(server_directory, caplog):
    caplog.set_level(logging.INFO, "data_pipelines")
    Kbp37()
    assert "Downloading train.txt (0.1 MB)" in caplog.text


def test_files_are_downloaded_once(server_directory):
    assert len(Kbp37().load()["dev"]) == 630
    (server_directory / "train.txt").unlink()
    assert len(Kbp37().load()["train"]) == 630


@pytest.mark.parametrize(
    ("corrupt_file", "cause"),
    [(lambda path: path.write_text("x"), "checksum"), (lambda path: path.unlink(), "404")],
)
def test_failed_download_lists_files_for_data_dir(server_directory, corrupt_file, cause):
    corrupt_file(server_directory / "dev.txt")
    message = rf"(?s){cause}.*--data_dir.*train\.txt.*dev\.txt.*test\.txt"
    with pytest.raises(UserError, match=message):
        Kbp37()
    assert not list((server_directory / "cache").rglob("*dev.txt*"))


def test_changed_file_invalidates_cache(server_directory):
    assert len(Kbp37(server_directory).load()["test"]) == 630
    (server_directory / "test.txt").write_text("\n".join(DEMO.read_text().splitlines()[:6]))
    assert len(Kbp37(server_directory).load()["test"]) == 2


def test_changed_file_logs_warning(server_directory, caplog):
    (server_directory / "test.txt").write_text("x")
    Kbp37(server_directory)
    assert "test.txt is not the published file" in caplog.text
    assert "train.txt is not the published file" not in caplog.text
