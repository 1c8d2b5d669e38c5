import json
import shutil
from statistics import stdev

import numpy as np
import pytest

from relax.cli.main import main
from relax.evaluation.scorer import score_rows
from tests.support import build_training_flags, read_run_artifacts

GOLD_LABELS = ["A", "B"] * 200


@pytest.fixture
def write_run(run, tmp_path):
    """Writes a run with 400 test rows, whose predictions at `error_indices` are wrong."""

    def write_files(name, error_indices, seed=0, source_hash="one", **head_settings):
        directory = tmp_path / name
        config = json.loads((run / "config.json").read_text())
        config["config"]["seed"] = seed
        config["config"]["head"] |= head_settings
        config["source_hash"] = source_hash
        predicted_labels = [
            "Other" if index in error_indices else label for index, label in enumerate(GOLD_LABELS)
        ]
        for subdirectory, labels in (("keys", GOLD_LABELS), ("predictions", predicted_labels)):
            (directory / subdirectory).mkdir(parents=True)
            lines = [f"{index}\t{label}\n" for index, label in enumerate(labels)]
            (directory / subdirectory / "test.txt").write_text("".join(lines))
        metrics = score_rows(zip(GOLD_LABELS, predicted_labels, strict=True)).metrics()
        (directory / "metrics.json").write_text(json.dumps({"test": metrics}))
        (directory / "config.json").write_text(json.dumps(config))
        return directory

    return write_files


def run_compare(*arguments):
    return main(["compare", *map(str, arguments)])


@pytest.fixture
def compare_runs(capsys):
    def get_comparison(*arguments):
        assert run_compare(*arguments, "--json") == 0
        return json.loads(capsys.readouterr().out)

    return get_comparison


@pytest.fixture
def two_runs(write_run):
    """Two runs that differ in the predictions of rows 40 to 79."""
    return write_run("a", range(40)), write_run("b", range(80), use_filter=False)


def test_paired_test_resamples_rows_without_groups_file(two_runs, compare_runs):
    assert compare_runs(*two_runs)["tests"][0]["p"] < 0.01


def test_paired_test_resamples_documents(two_runs, compare_runs):
    lines = "".join(f"{index}\t{index // 40}\n" for index in range(400))
    (two_runs[0] / "keys/test.groups.txt").write_text(lines)
    # The runs differ in one document of ten, which a sample omits with probability 0.9 ** 10.
    assert compare_runs(*two_runs)["tests"][0]["p"] == pytest.approx(2 * 0.9**10, abs=0.03)


@pytest.fixture
def seeds_directory(write_run, tmp_path):
    """Three seeds, with accuracies of 90, 85 and 95."""
    for seed, error_count in enumerate((40, 60, 20)):
        write_run(f"full/seed-{seed}", range(error_count), seed)
    return tmp_path / "full"


def test_seeds_form_one_group(seeds_directory, compare_runs):
    (group,) = compare_runs(seeds_directory, "--metric=accuracy")["groups"]
    assert (group["name"], group["seeds"], group["mean"]) == ("full", [0, 1, 2], 90)
    assert group["standard_deviation"] == pytest.approx(stdev([90, 85, 95]))


def test_repeated_run_counts_once(seeds_directory, compare_runs):
    (group,) = compare_runs(seeds_directory, seeds_directory / "seed-1")["groups"]
    assert group["seeds"] == [0, 1, 2]


def test_single_run_has_no_standard_deviation(write_run, compare_runs):
    (group,) = compare_runs(write_run("a", range(9)))["groups"]
    assert group["standard_deviation"] is None


@pytest.fixture
def three_groups(seeds_directory, write_run, compare_runs):
    ablation = write_run("ablation", range(80), use_filter=False)
    revision = write_run("revision", range(40), seed=7, source_hash="two")
    return compare_runs(seeds_directory, ablation, revision, "--metric=accuracy")


def test_groups_list_differences_from_first_group(three_groups):
    expected = [{}, {"head.use_filter": False}, {"source": "two"}]
    assert [group["differences"] for group in three_groups["groups"]] == expected


def test_each_two_groups_are_compared(three_groups):
    assert [test["difference"] for test in three_groups["tests"]] == [-10, 0, 10]


def test_paired_test_matches_normal_approximation(write_run, compare_runs):
    first, second = write_run("a", range(100)), write_run("b", range(10, 122), lstm_width=9)
    (test,) = compare_runs(first, second, "--metric=accuracy")["tests"]
    # Only the 10 + 22 discordant rows count. The 90 shared errors would widen an unpaired test.
    error = 100 * np.sqrt(32 / 400 - 0.03**2) / 20
    assert test["interval"] == pytest.approx([-3 - 1.96 * error, -3 + 1.96 * error], abs=0.3)
    assert test["p"] == pytest.approx(0.033, abs=0.012)


def test_seed_variance_raises_p_value(write_run, compare_runs, tmp_path):
    for seed, error_count in enumerate((0, 0, 200)):
        write_run(f"variable/seed-{seed}", range(error_count), seed, lstm_width=9)
    (test,) = compare_runs(write_run("baseline", range(30)), tmp_path / "variable")["tests"]
    assert test["difference"] < -5
    assert test["p"] > 0.3


@pytest.mark.parametrize(
    ("style", "expected"),
    [("table", "50%_a|b "), ("markdown", r"| 50%\_a\|b |"), ("latex", r"50\%\_a\textbar{}b & 0 &")],
)
def test_group_name_is_escaped(write_run, capsys, style, expected):
    assert run_compare(write_run("50%_a|b", range(9)), f"--format={style}") == 0
    assert expected in capsys.readouterr().out


def test_runs_without_keys_log_warning(two_runs, capsys):
    for directory in two_runs:
        shutil.rmtree(directory / "keys")
    assert run_compare(*two_runs) == 0
    assert "No test between a and b: a run has no keys/" in capsys.readouterr().err


def test_unfinished_run_is_rejected(write_run, capsys):
    directory = write_run("a", range(9))
    (directory / "metrics.json").unlink()
    assert run_compare(directory) == 2
    assert "is not finished" in capsys.readouterr().err


def test_directory_without_runs_is_rejected(tmp_path, capsys):
    assert run_compare(tmp_path) == 2
    assert "neither a run directory" in capsys.readouterr().err


def test_seeds_flag_equals_separate_runs(run, files, tmp_path, capsys):
    assert main(["train", *build_training_flags(files, tmp_path, {}), "--seeds=1,0"]) == 0
    assert "0, 1" in capsys.readouterr().out
    expected = read_run_artifacts(run)
    assert read_run_artifacts(tmp_path / "seed-0") == expected
    assert read_run_artifacts(tmp_path / "seed-1") != expected
