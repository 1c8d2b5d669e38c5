import pytest

from data_pipelines.reading.texts import read_texts
from relax import UserError
from relax.extraction.passages import Passage
from relax.extraction.resumable import write_resumably

WORDS = ["one", "twö", "three"]
COMPLETE = "word\none\ntwö\nthree\n".encode()


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.csv"


def run_job(output_path, interrupt_at=None):
    """Returns the words that this job processed."""
    processed = []

    def format_batch(passages):
        if (word := passages[0].document.text) == interrupt_at:
            raise KeyboardInterrupt
        processed.append(word)
        return [f"{word}\n"]

    batches = ([Passage(0, text, [(0, len(text.text))], 1)] for text in read_texts(WORDS))
    write_resumably(output_path, "job", "word\n", batches, format_batch)
    return processed


def interrupt_job(output_path, word="three"):
    with pytest.raises(KeyboardInterrupt):
        run_job(output_path, word)


@pytest.mark.parametrize("missing_size", range(6))
def test_partly_written_batch_is_completed(output_path, missing_size):
    interrupt_job(output_path)
    output_path.write_bytes(output_path.read_bytes()[: 14 - missing_size])
    assert (run_job(output_path), output_path.read_bytes()) == (["three"], COMPLETE)


def test_partly_written_header_is_completed(output_path):
    interrupt_job(output_path, "one")
    output_path.write_text("wo")
    assert (run_job(output_path), output_path.read_bytes()) == (WORDS, COMPLETE)


@pytest.mark.parametrize("first_job", [run_job, interrupt_job])
@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data.replace(b"\n", b",note\n"),
        lambda data: data + b"mine\n",
        lambda data: data[:-3] + b"x",
        lambda data: data.replace(b"one", b"ONE"),
        lambda data: data.replace(b"one\n", b""),
    ],
    ids=["added column", "appended row", "changed end", "same size", "deleted row"],
)
def test_edited_output_is_rejected_and_unchanged(output_path, first_job, edit):
    first_job(output_path)
    output_path.write_bytes(edit(output_path.read_bytes()))
    expected = {path: path.read_bytes() for path in output_path.parent.iterdir()}
    with pytest.raises(UserError, match="was edited"):
        run_job(output_path)
    assert {path: path.read_bytes() for path in output_path.parent.iterdir()} == expected


def test_finished_job_repeats_nothing(output_path):
    run_job(output_path)
    assert (run_job(output_path), output_path.read_bytes()) == ([], COMPLETE)


def test_deleted_output_is_written_again(output_path):
    run_job(output_path)
    output_path.unlink()
    assert (run_job(output_path), output_path.read_bytes()) == (WORDS, COMPLETE)


@pytest.mark.parametrize("content", ["my notes", "[1, 2, 3]"])
def test_foreign_progress_file_is_not_overwritten(output_path, content):
    (progress_path := output_path.with_name(".out.csv.progress")).write_text(content)
    with pytest.raises(UserError, match="not a progress file"):
        run_job(output_path)
    assert progress_path.read_text() == content


def test_second_writer_is_rejected(output_path):
    with pytest.raises(UserError, match="Another process is writing"):
        write_resumably(output_path, "job", "word\n", iter([[]]), lambda _: run_job(output_path))
    assert output_path.read_text() == "word\n"


def test_output_must_be_a_regular_file(tmp_path):
    with pytest.raises(UserError, match="must be a regular file"):
        run_job(tmp_path)
