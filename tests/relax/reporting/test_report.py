import json
import shutil

import pytest
from playwright.sync_api import expect

import relax
from relax.reporting.report import create_report
from tests.support import FIXTURES, TINY, open_page

SCRIPT = "</svg></li><script>alert(1)</script><img src=x onerror=alert(2)>$a_b$"
GET_RENDERED_LINES = """element => {
  const lines = new Map(), range = document.createRange();
  for (const node of element.childNodes) {
    for (let index = 0; index < node.textContent.trimEnd().length; index++) {
      range.setStart(node, index);
      range.setEnd(node, index + 1);
      const { top } = [...range.getClientRects()].at(-1);
      lines.set(top, (lines.get(top) ?? "") + node.textContent[index]);
    }
  }
  return [...lines.values()];
}"""


@pytest.fixture
def run_copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def replace_in_results(run_directory, old_text, new_text):
    for name in ("findings.json", "keys/test.txt", "predictions/test.txt"):
        path = run_directory / name
        path.write_text(path.read_text().replace(old_text, new_text))


def open_report(run_directory):
    return open_page(create_report(str(run_directory), None).as_uri())


def write_single_error(run_directory, text, gold_label, predicted_label, **fields):
    words = [{"text": word, "is_entity": False, "attribution": 0.5} for word in text.split()]
    error = {"id": 1, "truth": gold_label, "answer": predicted_label, "probability": 0.9, **fields}
    error["explanation"] = {"words": words, "channels": {}}
    path = run_directory / "findings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"errors": [error]}))


def test_report_shows_official_score(run):
    macro_f1 = json.loads((run / "metrics.json").read_text())["test"]["macro_f1"]
    with open_page((run / "report.html").as_uri()) as page:
        assert page.inner_text("#macro_f1") == f"{macro_f1:.2f}"


def test_markup_in_labels_and_words_is_escaped(run_copy):
    replace_in_results(run_copy, "Cause-Effect", SCRIPT)
    replace_in_results(run_copy, '"the"', f'"{SCRIPT}"')
    with open_report(run_copy) as page:
        assert [page.locator(tag).count() for tag in ("svg", "script", "img")] == [6, 1, 0]
        assert SCRIPT in page.inner_text("#relations")
        assert SCRIPT in page.locator("#errors span").all_inner_texts()
        assert SCRIPT in page.locator("#true option").all_text_contents()
        assert f"{SCRIPT[:40]}…" in page.locator("svg text").all_text_contents()


def test_errors_are_filtered_by_gold_relation(run):
    errors = json.loads((run / "findings.json").read_text())["errors"]
    expected_count = sum(error["truth"].startswith("Cause-Effect") for error in errors)
    with open_page((run / "report.html").as_uri()) as page:
        assert page.locator("#errors li:visible").count() == len(errors)
        page.select_option("#true", label="Cause-Effect")
        assert 0 < page.locator("#errors li:visible").count() == expected_count < len(errors)


def test_filter_is_applied_after_history_navigation(run_copy):
    with open_report(run_copy) as page:
        page.select_option("#true", label="Cause-Effect")
        expected_count = page.locator("#errors li:visible").count()
        assert 0 < expected_count < page.locator("#errors li").count()
        page.goto("about:blank")
        page.go_back()
        expect(page.locator("#true option:checked")).to_have_text("Cause-Effect")
        expect(page.locator("#errors li:visible")).to_have_count(expected_count)
        expect(page.locator("#visible-count")).to_have_text(f"{expected_count} shown")


@pytest.mark.parametrize("name", ["Instrument-Agency", "per:stateorprovinces_of_residence"])
def test_narrow_viewport_wraps_relation_names_only_at_separators(run_copy, name):
    replace_in_results(run_copy, "Cause-Effect", name)
    with open_report(run_copy) as page:
        page.set_viewport_size({"width": 320, "height": 640})
        lines = page.locator("#relations td", has_text=name).evaluate(GET_RENDERED_LINES)
        assert "".join(lines) == name
        assert all(line[-1] in "-:_" for line in lines[:-1])
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert name in page.locator("svg text").all_text_contents()


@pytest.mark.parametrize(
    ("e1", "e2", "expected"),
    [
        ([0, 2], [3, 4], "<e1> a b </e1> c <e2> d </e2>"),
        ([3, 4], [0, 1], "<e2> a </e2> b c <e1> d </e1>"),
        ([0, 1], [1, 3], "<e1> a </e1> <e2> b c </e2> d"),
        ([0, 1], [0, 3], "<e2> <e1> a </e1> b c </e2> d"),
    ],
    ids=["head_first", "tail_first", "adjacent", "nested"],
)
def test_error_sentence_tags_e1_and_e2(run_copy, e1, e2, expected):
    write_single_error(run_copy, "a b c d", "Other", "R", entities={"e1": e1, "e2": e2})
    with open_report(run_copy) as page:
        assert page.inner_text(".sentence") == expected
        assert "does not record" not in page.inner_text("#direction-legend")


def test_direction_suffix_is_shown_as_subject_and_object(run_copy):
    labels = "Cause-Effect(e2,e1)", "Cause-Effect(e1,e2)"
    entities = {"e1": [0, 1], "e2": [2, 4]}
    write_single_error(run_copy, "<b>fire from gas heater", *labels, entities=entities)
    with open_report(run_copy) as page:
        assert page.inner_text(".true-label").endswith("(e2,e1), gas heater → <b>fire")
        assert page.inner_text(".predicted-label").endswith("(e1,e2), <b>fire → gas heater")
        assert "(e1,e2) has e1 as its subject" in page.inner_text("#direction-legend")


def test_findings_without_entity_ranges_are_reported_without_tags(run_copy):
    write_single_error(run_copy, "fire from heater", "Cause-Effect(e2,e1)", "Other")
    with open_report(run_copy) as page:
        assert page.inner_text(".sentence") == "fire from heater"
        assert page.inner_text(".true-label") == "True: Cause-Effect(e2,e1)"
        assert "does not record which entity is e1" in page.inner_text("#direction-legend")


def test_run_without_findings_has_partial_report(tmp_path):
    page = create_report(str(FIXTURES / "format_1/run"), str(tmp_path / "old.html")).read_text()
    assert "Learning curves" in page
    assert "Reliability" not in page


def test_training_command_regenerates_missing_findings(run, run_copy, files):
    (run_copy / "findings.json").unlink()
    relax.train(**files, workdir=run_copy, overrides=TINY | {"report": True})
    assert (run_copy / "findings.json").read_text() == (run / "findings.json").read_text()
    assert (run_copy / "report.html").read_text() == (run / "report.html").read_text()


def test_parent_of_run_is_rejected_with_hint(run_copy):
    with pytest.raises(relax.UserError, match=r"not a finished run.* such as run"):
        create_report(str(run_copy.parent), None)
