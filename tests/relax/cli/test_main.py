"""The entry point: help, exit codes, and what each command imports."""

import re
import shutil
from importlib.metadata import version

import pytest

from relax.cli.commands import COMMANDS
from relax.cli.main import parse_arguments
from tests.relax.cli.import_log import IMPORT_LOG_OPTIONS, get_imported_packages
from tests.support import FIRE


@pytest.mark.parametrize("command", COMMANDS)
def test_command_prints_help(run_main, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        run_main(command, "--help")
    assert re.search(rf"usage:.*relax {command}\b", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("arguments", "expected_output", "expected_packages"),
    [
        ((), "usage: relax", set()),
        (("--version",), f"relax {version('relax-re')}\n", set()),
        (("convert", "{dev}"), '"head"', set()),
        (("inspect", "{dev}"), "90 pairs", set()),
        (("score", "{dev}", "{dev}"), "100.00", {"numpy"}),
    ],
    ids=["help", "version", "convert", "inspect", "score"],
)
def test_command_without_model_avoids_slow_imports(
    program, files, arguments, expected_output, expected_packages
):
    result = program(*(text.format(**files) for text in arguments), python=IMPORT_LOG_OPTIONS)
    assert result.returncode == 0, result.stderr
    assert expected_output in result.stdout
    packages = get_imported_packages(result) & {"relax", "jax", "numpy", "matplotlib"}
    assert packages == {"relax", *expected_packages}


def test_report_does_not_import_jax(program, run, tmp_path):
    path = tmp_path / "report.html"
    result = program("report", run, f"--output={path}", python=IMPORT_LOG_OPTIONS)
    assert result.returncode == 0, result.stderr
    assert path.read_text() == (run / "report.html").read_text()
    assert get_imported_packages(result) & {"matplotlib", "jax", "flax", "orbax"} == {"matplotlib"}


def test_flags_without_command_select_train():
    flags = parse_arguments(["--config=demo", "--config.seed", "4", "--config.head.name=pooled"])
    assert (flags.command, flags.config) == ("train", "demo")
    assert flags.overrides == {"seed": "4", "head.name": "pooled"}


def test_path_flag_expands_tilde(run_main, run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert run_main("report", run, "--output=~/page.html").returncode == 0
    assert (tmp_path / "page.html").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("export", "semeval", "memory://bucket/model"), "expected a local path"),
        (("--seeds=0,-1",), "expected integers"),
        (("extract", "semeval", "-", "--type_map=PER"), "expected pairs"),
    ],
)
def test_invalid_flag_value_exits_2(run_main, capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        run_main(*arguments)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict {run} {tmp}/absent.txt", "absent.txt: No such file"),
        ("predict {tmp}/absent {tmp}/unclosed.txt", "absent is not a directory"),
        ("predict {run} {tmp}/unclosed.txt", "unclosed.txt:2: <e2> is not closed"),
        ("predict {run} - --format=semeval --top_k=2", "--top_k=2 requires"),
        ("predict {run} - --format=csv --explain", "cannot be combined with --format=csv"),
        ("--config=demo --config.sede=1", "Unknown config key sede"),
        ("--config.seed --print_config", "--config.seed requires a value"),
        ("--config=semevil", "neither a file nor a built-in name"),
        ("--config=semeval --data_dir={tmp}", "TRAIN_FILE.TXT"),
        ("train", "nothing to train on"),
    ],
)
def test_user_error_exits_2_with_its_cause(run_main, run, tmp_path, command, message):
    (tmp_path / "unclosed.txt").write_text(f"{FIRE}\n{FIRE.replace('</e2>', '')}\n")
    result = run_main(*(text.format(run=run, tmp=tmp_path) for text in command.split()))
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_corrupt_checkpoint_exits_2_without_traceback(program, run, tmp_path):
    run_copy = shutil.copytree(run, tmp_path / "run")
    for path in run_copy.glob("checkpoints/*/weights/**/d/*"):
        path.write_bytes(path.read_bytes()[:10])
    result = program("predict", run_copy, "-", stdin=FIRE)
    assert (result.returncode, result.stdout) == (2, "")
    assert "is corrupt" in result.stderr
    assert "Traceback" not in result.stderr
