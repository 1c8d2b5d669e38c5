import os
import shutil
from pathlib import Path
from subprocess import CompletedProcess

import jax
import pytest
from hypothesis import settings

import relax
from data_pipelines.reading import read_records
from relax.cli.main import main
from relax.pretrained import hub
from tests.support import (
    COMMIT,
    DEMO,
    PROCESS_TIMEOUT_SECONDS,
    SHARED,
    TINY,
    start_process,
    wait_for_process,
    write_records,
)

# Four CPU devices, unless JAX_PLATFORMS names an accelerator, which all processes then share.
jax.config.update("jax_platforms", os.environ.setdefault("JAX_PLATFORMS", "cpu"))
jax.config.update("jax_num_cpu_devices", 4)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# On a loaded machine, one CPU device may reach a collective long after the others.
os.environ["XLA_FLAGS"] = (
    f"--xla_cpu_collective_call_terminate_timeout_seconds={PROCESS_TIMEOUT_SECONDS} "
    + os.environ.get("XLA_FLAGS", "")
)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RELAX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("RELAX_DATA_DIR", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"the public data is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Train, dev and test files with records of the demo set."""
    directory, records = tmp_path_factory.mktemp("files"), list(read_records(DEMO))
    splits = {"train": records[:450], "dev": records[450:540], "test": records[540:]}
    return {
        name: write_records(directory / f"{name}.jsonl", split_records)
        for name, split_records in splits.items()
    }


@pytest.fixture(scope="session")
def run(tmp_path_factory, files) -> Path:
    """A finished run over a tiny random encoder. Tests copy it before they change it."""
    directory = tmp_path_factory.mktemp("runs") / "tiny"
    relax.train(**files, workdir=directory, overrides=TINY | {"report": True})
    return directory


@pytest.fixture(scope="session")
def model(run):
    return relax.load(run / "model")


@pytest.fixture(scope="session")
def program():
    """Runs main.py in a new process, on one device."""
    return lambda *arguments, stdin="", **options: wait_for_process(
        start_process(*arguments, **options), stdin
    )


@pytest.fixture
def upload(tmp_path, monkeypatch):
    """Copies a directory in the hub's cache under a name. Nothing else can be fetched."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def add_repository(directory, name):
        repository = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        shutil.copytree(directory, repository / "snapshots" / COMMIT)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(COMMIT)

    return add_repository


@pytest.fixture(scope="session")
def built_in():
    """Tests that use this fixture download its encoder, 134 MB, and skip if they cannot."""
    try:
        hub.fetch_files("intfloat/e5-small-v2", "main", ["config.json"], "")
    except relax.UserError as error:
        pytest.skip(str(error))
    return relax.load("semeval")


@pytest.fixture
def run_main(capsys, monkeypatch):
    """Runs the command line in this process, without its changes to the loggers and streams."""
    monkeypatch.setattr("relax.cli.main._set_up_streams", lambda: None)

    def run_arguments(*arguments):
        capsys.readouterr()
        exit_code = main(list(map(str, arguments)))
        return CompletedProcess(arguments, exit_code, *capsys.readouterr())

    return run_arguments
