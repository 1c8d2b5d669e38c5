"""The wheel, installed outside the checkout, and its built-in model."""

import ast
import json
import os
import re
import subprocess
import sys
from importlib.metadata import distributions, packages_distributions

import pytest

import relax
from data_pipelines.reading import read_records
from tests.support import FIRE, PROCESS_TIMEOUT_SECONDS, ROOT, TINY


def run_process(*command, **options):
    """Returns the standard output of a command, which must succeed."""
    options |= {"capture_output": True, "text": True, "timeout": PROCESS_TIMEOUT_SECONDS}
    result = subprocess.run(list(map(str, command)), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The directory into which the wheel is installed."""
    directory = tmp_path_factory.mktemp("wheel")
    build = "-m", "hatchling", "build", "--target=wheel", "-d", directory
    run_process(sys.executable, *build, cwd=ROOT)
    install = "-m", "pip", "install", "--no-deps", "--no-index", f"--target={directory / 'site'}"
    run_process(sys.executable, *install, *directory.glob("*.whl"))
    return directory / "site"


@pytest.fixture
def run_installed(site, tmp_path):
    """Runs the wheel's `relax` script in `tmp_path`."""
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run_process(sys.executable, "-c", "import relax; print(relax)", **options)

    def run_script(*arguments, stdin=""):
        return run_process(site / "bin/relax", *arguments, input=stdin, **options)

    return run_script


@pytest.mark.parametrize(
    ("name", "parent"), [("relax", ""), ("data_pipelines", ""), ("configs", "relax")]
)
def test_wheel_contains_every_source_file(site, name, parent):
    files = [path for path in (ROOT / name).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert files
    assert [path for path in files if not (site / parent / path.relative_to(ROOT)).exists()] == []


def test_wheel_has_no_other_top_level_entry(site):
    names = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert names == {"relax", "data_pipelines", "bin"}


def test_built_in_model_is_under_16_mb(site):
    assert 0 < sum(path.stat().st_size for path in site.glob("relax/built_in/*/*")) < 16e6


def test_wheel_declares_every_imported_package(site):
    (wheel,) = distributions(path=[str(site)])
    requirements = [r for r in wheel.requires if "extra" not in r or "serve" in r.partition(";")[2]]
    declared = {re.match(r"[\w-]+", requirement)[0].lower() for requirement in requirements}
    imported = set()
    for node in (n for path in site.rglob("*.py") for n in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    for name in imported - sys.stdlib_module_names - {"relax", "data_pipelines"}:
        assert declared & {provider.lower().replace("_", "-") for provider in providers[name]}, name


def test_wheel_trains_demo(run_installed, tmp_path):
    overrides = TINY | {"epochs": 1, "head.name": "pooled"}
    flags = (f"--config.{key}={value}" for key, value in overrides.items())
    run_installed("--config=demo", *flags)
    assert json.loads((tmp_path / "runs/demo/metrics.json").read_text())["test"]["count"] > 0


@pytest.mark.usefixtures("built_in")
def test_wheel_predicts_with_built_in_model(run_installed, tmp_path):
    (tmp_path / "semeval").mkdir()  # a data directory of that name does not shadow the model
    result = json.loads(run_installed("predict", "semeval", "-", stdin=FIRE))
    assert result["prediction"] == "Cause-Effect(e2,e1)"


@pytest.mark.usefixtures("built_in")
def test_wheel_extracts_with_built_in_model(run_installed):
    triple = json.loads(run_installed("extract", "semeval", "-", stdin="Smoking causes cancer."))
    actual = triple["subject"]["text"], triple["relation"], triple["object"]["text"]
    assert actual == ("Smoking", "Cause-Effect", "cancer")


def test_built_in_model_reproduces_recorded_predictions(built_in, shared):
    records = list(read_records(shared / "semeval" / "TEST_FILE_FULL.TXT"))[::40]
    expected = (ROOT / "results" / "built_in.txt").read_text().splitlines()[::40]
    actual = [f"{p.record.id}\t{p.label}" for p in built_in.predict(records)]
    # Other processors round differently.
    assert sum(line != recorded for line, recorded in zip(actual, expected, strict=True)) <= 1


def test_citation_has_package_version():
    assert f"\nversion: {relax.__version__}\n" in (ROOT / "CITATION.cff").read_text()
