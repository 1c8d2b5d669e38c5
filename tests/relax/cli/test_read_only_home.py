"""Commands that only read a model or data work where no cache can be written."""

import os
import re
import subprocess
import sys

import pytest

from data_pipelines.filesystem.disk_list import DiskList
from tests.support import FIRE, ROOT, wait_for_process

# Root ignores permission bits unless it drops this capability.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def strip_decimals(text):
    """The last digits of a probability depend on the device count, which is 1 in a subprocess."""
    return re.sub(r"\.\d{3,}", "", text)


@pytest.fixture
def start_command(tmp_path):
    (home := tmp_path / "home").mkdir(mode=0o555)
    assert subprocess.run([*UNPRIVILEGED, "mkdir", home / "probe"], capture_output=True).returncode
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("RELAX_", "XDG_"))}

    def start_process(*arguments, program=(ROOT / "main.py",)):
        command = [*UNPRIVILEGED, sys.executable, *program, *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, env=environment | {"HOME": home}, text=True, **pipes)

    return start_process


@pytest.mark.parametrize(
    "command", ["predict", "evaluate", "extract", "convert", "inspect", "score"]
)
def test_command_output_is_unchanged(command, start_command, run_main, run, files, tmp_path):
    (tmp_path / "text.txt").write_text("The fire came from a faulty heater.")
    (tmp_path / "pair.txt").write_text(FIRE)
    arguments = {
        "predict": [run / "model", tmp_path / "pair.txt"],
        "evaluate": [run / "model", files["test"]],
        "extract": [run / "model", tmp_path / "text.txt", "--entities=nouns", "--threshold=0"],
        "score": [run / "predictions/test.txt", files["test"]],
    }.get(command, [files["test"]])
    actual = wait_for_process(start_command(command, *arguments))
    assert actual.returncode == 0, actual.stderr
    assert "Warning" not in actual.stderr
    expected = run_main(command, *arguments)
    assert expected.returncode == 0
    assert strip_decimals(actual.stdout) == strip_decimals(expected.stdout) != ""


def test_server_starts(start_command, run):
    # With no compilation cache, compiling every shape takes minutes.
    script = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); from relax.serving import server; "
        "server.warm_up = lambda *_: None; from relax.cli.main import main; main()"
    )
    with start_command("serve", run / "model", "--port=0", program=("-c", script)) as process:
        try:
            lines = []
            for line in process.stderr:
                lines.append(line)
                if line.startswith("Ready at"):
                    break
            assert lines[-1].startswith("Ready at"), "".join(lines)
        finally:
            process.kill()


def test_disk_list_needs_no_writable_directory(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RELAX_CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "file"))
    assert list(DiskList(["a", "b"])) == ["a", "b"]


def test_disk_list_needs_no_home_directory(monkeypatch):
    for name in ("RELAX_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert list(DiskList(["a", "b"])) == ["a", "b"]
