"""The examples in the docs run, and their links, paths and defaults match the repository."""

import importlib
import re
import sys
from dataclasses import asdict

import pytest
from flax.traverse_util import flatten_dict

import relax
from data_pipelines.reading import read_records
from data_pipelines.schema.records import Record, Span
from relax.config import load_settings
from relax.models import heads
from relax.settings import Settings
from tests.support import ROOT, TINY, read_curve

PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "results/*.md", "relax/built_in/*/*.md")
    for path in ROOT.glob(pattern)
)
SOURCE_DIRECTORIES = "benchmarks|configs|data_pipelines|docs|relax|tests"
# Files that the reader is told to create.
PLACEHOLDER_FILE_NAMES = ("NAME.py", "between.py")


def read_page(page):
    return (ROOT / page).read_text("utf-8")


def read_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", read_page(page), re.DOTALL)


def read_prose(page):
    return re.sub(r"```.*?```", "", read_page(page), flags=re.DOTALL)


def read_anchors(page):
    """Returns the anchor that GitHub generates for each heading of `page`."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def is_valid_link(page, link):
    relative_path, _, anchor = link.partition("#")
    target = (ROOT / page).parent / relative_path if relative_path else ROOT / page
    return target.exists() and (not anchor or anchor in read_anchors(target))


def is_existing_source_path(path):
    """`path` is a glob pattern, relative to the repository root or to `relax/`."""
    return any(any(directory.glob(path)) for directory in (ROOT, ROOT / "relax"))


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', read_prose(page))
    assert [link for link in links if not is_valid_link(page, link)] == []


@pytest.mark.parametrize("page", PAGES)
def test_source_paths_exist(page):
    pattern = rf"(?<![\w./-])((?:{SOURCE_DIRECTORIES})/[\w./*-]*[\w/*]|[\w/]+\.py\b)"
    paths = re.findall(pattern, read_page(page))
    paths += [
        f"benchmarks/{name}.py" for name in re.findall(r"\bbenchmarks\.(\w+)", read_page(page))
    ]
    paths = [path for path in paths if not path.endswith(PLACEHOLDER_FILE_NAMES)]
    assert [path for path in paths if not is_existing_source_path(path)] == []


def test_core_types_are_defined_in_the_documented_files():
    rows = re.findall(
        r"^\| (`.+?`) \| `(\S+)\.py` \|", read_page("docs/architecture.md"), re.MULTILINE
    )
    assert rows
    for names, path in rows:
        module = importlib.import_module(path.replace("/", "."))
        for name in re.findall(r"\w+", names):
            assert getattr(module, name).__module__ == module.__name__


def test_readme_example_prints_the_output_in_its_comment(built_in, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (code,) = read_code_blocks("README.md", "python")
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition("# ")[2]


def test_python_page_examples_run(built_in, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(read_code_blocks("docs/python.md", "python")), {})
    output = capsys.readouterr().out
    assert "jar" in output
    assert "heater Cause-Effect fire" in output


@pytest.fixture(scope="module")
def new_head_run(files, tmp_path_factory):
    """Installs the head and the config of docs/new-head.md, and yields a run trained with them."""
    head_directory = tmp_path_factory.mktemp("heads")
    config_path = tmp_path_factory.mktemp("configs") / "between.py"
    run_directory = tmp_path_factory.mktemp("runs") / "between"
    head_code, config_code = read_code_blocks("docs/new-head.md", "python")
    (head_directory / "between.py").write_text(head_code)
    config_path.write_text(config_code)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(heads, "__path__", [*heads.__path__, str(head_directory)])
        relax.train(**files, config=config_path, workdir=run_directory, overrides=TINY)
        yield run_directory
    del sys.modules["relax.models.heads.between"]


def test_new_head_has_the_width_of_its_config(new_head_run):
    params = relax.load(new_head_run / "model").predictor.backend.params
    assert params["head"]["dense"]["weight"].shape == (128, 16)


def test_new_head_lowers_the_training_loss(new_head_run):
    first_loss, *_, last_loss = read_curve(new_head_run, "train/loss").values()
    assert last_loss < first_loss


def test_stored_new_head_reproduces_the_run_predictions(new_head_run, files):
    lines = (new_head_run / "predictions/test.txt").read_text().splitlines()
    expected_labels = [line.split("\t")[1] for line in lines]
    predictions = relax.load(new_head_run / "model").predict(read_records(files["test"]))
    assert len(set(expected_labels)) > 1  # a constant model would pass trivially
    assert [prediction.label for prediction in predictions] == expected_labels


@pytest.mark.parametrize("language", ["text", "json"])
def test_data_page_example_parses_to_the_expected_record(tmp_path, language):
    path = tmp_path / "example"
    path.write_text(read_code_blocks("docs/data.md", language)[0])
    text = "The fire came from a faulty heater."
    expected = Record("7", text, Span(4, 8), Span(28, 34), "Cause-Effect(e2,e1)")
    assert list(read_records(path)) == [expected]


def test_config_page_example_overrides_a_default(tmp_path):
    path = tmp_path / "example.py"
    path.write_text(read_code_blocks("docs/configs.md", "python")[0])
    assert load_settings(str(path), {}).head.use_filter is False


def test_config_page_lists_every_default():
    rows = re.findall(r"^\| `(\S+)` \| ?(\S*) \|", read_page("docs/configs.md"), re.MULTILINE)
    defaults = flatten_dict(asdict(Settings()), sep=".")
    assert dict(rows) == {key: str(value) for key, value in defaults.items()}
