import json
import re

import pytest

from data_pipelines.reading import ReadOptions
from relax import UserError
from relax.evaluation.answer_files import score_files
from relax.evaluation.metrics import RelationCounts
from tests.support import make_pair


def parse_percentages(pattern, text):
    return [float(number) for number in re.findall(r"([\d.]+)%", re.search(pattern, text)[1])]


def assert_counts_match(counts, expected):
    assert [counts.precision, counts.recall, counts.f1] == pytest.approx(expected, abs=0.005)


@pytest.fixture(scope="module", params=[1, 2, 3, 5])
def official_case(shared, request):
    """The score of one of the official scorer's test cases, and that scorer's output."""
    directory, number = shared / "scorer", request.param
    score = score_files(
        directory / f"proposed_answer{number}.txt", directory / f"answer_key{number}.txt"
    )
    output = (directory / f"result_scores{number}.txt").read_text()
    return score, output.split("-- OFFICIAL >>>")[1]


def test_relation_scores_match_official_scorer(official_case):
    score, output = official_case
    names = re.findall(r"^ *([A-Z][\w-]+) : +P =", output, re.MULTILINE)
    assert set(names) == {name for name, counts in score.relations.items() if counts.actual}
    for name in names:
        assert_counts_match(score.relations[name], parse_percentages(f"{name} : +(P =.*)", output))


def test_micro_average_matches_official_scorer(official_case):
    score, output = official_case
    # The official micro average omits the relations that the key lacks.
    key_counts = [counts for counts in score.relations.values() if counts.actual]
    micro = RelationCounts(*map(sum, zip(*key_counts, strict=True)))
    assert_counts_match(micro, parse_percentages(r"Micro-averaged.*\n(.*)", output))


def test_macro_average_and_accuracy_match_official_scorer(official_case):
    score, output = official_case
    expected = parse_percentages(r"MACRO-averaged.*\n(.*)", output)
    expected += parse_percentages(r"skipped examples as Wrong(.*)", output)
    actual = [score.metrics()[name] for name in ("precision", "recall", "macro_f1", "accuracy")]
    assert actual == pytest.approx(expected, abs=0.005)


def test_kbp37_predictions_have_published_scores(shared):
    directory = shared / "scorer"
    score = score_files(directory / "kbp37_predictions.txt", directory / "kbp37_key.txt")
    assert [round(score.metrics()[name], 1) for name in ("macro_f1", "micro_f1")] == [67.5, 69.5]


def test_key_with_other_ids_is_rejected(shared):
    with pytest.raises(UserError, match="is not in the key"):
        score_files(shared / "scorer/kbp37_predictions.txt", shared / "kbp37/test.txt")


def test_key_scores_100_against_itself(shared):
    path = shared / "semeval/TEST_FILE_FULL.TXT"
    assert score_files(path, path).metrics()["macro_f1"] == 100


@pytest.mark.parametrize("names", [("FULL", "KEY"), ("KEY", "FULL")])
def test_directions_in_only_one_file_are_rejected(shared, names):
    with pytest.raises(UserError, match="have a direction"):
        score_files(*(shared / f"semeval/TEST_FILE_{name}.TXT" for name in names))


@pytest.fixture
def score_contents(tmp_path):
    """Scores two files, each given as a string or as a list of JSON rows."""

    def write_and_score(answers, key, **options):
        for name, content in (("answers", answers), ("key", key)):
            text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
            (tmp_path / name).write_text(text)
        return score_files(tmp_path / "answers", tmp_path / "key", ReadOptions(**options))

    return write_and_score


def make_row(row_id, label, **fields):
    """Returns a record whose text depends on `label`."""
    return make_pair(f"Ina met Pell: {label}.", "Ina", "Pell", id=row_id, label=label, **fields)


def add_predictions(rows):
    """Returns the output of `predict` for a model that makes no errors."""
    return [row | {"prediction": row["label"]} for row in rows]


def assert_all_correct(score, pair_count):
    assert (score.count, score.metrics()["accuracy"]) == (pair_count, 100)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ("1\tA\n1\tB\n", r"answers:2: the id '1' is also at .*answers:1.*Make the ids unique"),
        ("1\tA\n3\tB\n", "answers:2: the id '3' is not in the key"),
        ("A\nB\n", "answers:1: expected an id, a tab and a label"),
        ("\tA(e1,e2)\n2\tB\n", "answers:1: expected an id"),
        ("\n", "holds no rows"),
    ],
)
def test_invalid_answers_are_rejected(score_contents, answers, message):
    with pytest.raises(UserError, match=message):
        score_contents(answers, "1\tA\n2\tB\n")


OTHER_KEY = [make_row(1, "A"), make_row(2, "Other")]
NO_RELATION_ANSWERS = [row | {"prediction": "no_relation"} for row in OTHER_KEY]


@pytest.mark.parametrize("answers", [NO_RELATION_ANSWERS, "1\tA\n2\tno_relation\n"])
def test_different_null_labels_in_the_two_files_are_rejected(score_contents, answers):
    with pytest.raises(UserError, match=r"answers and .*key: Both 'Other' and 'no_relation'"):
        score_contents(answers, OTHER_KEY)


def test_null_label_option_makes_other_a_relation(score_contents):
    score = score_contents(NO_RELATION_ANSWERS, OTHER_KEY, null_label="no_relation")
    assert score.relations["Other"] == (0, 0, 1)


def test_null_label_list_merges_null_labels_of_the_two_files(score_contents):
    score = score_contents("1\tA\n2\tno_relation\n", OTHER_KEY, null_label="Other,no_relation")
    assert_all_correct(score, 2)


def test_escaped_relation_against_null_label_is_rejected(score_contents):
    with pytest.raises(UserError, match=r"'Other' is a relation in one file.*--null_label"):
        score_contents("1\tA\n2\t\\Other\n", OTHER_KEY)


def test_escaped_relation_matches_with_null_label_option(score_contents):
    score = score_contents("1\tA\n2\t\\Other\n", OTHER_KEY, null_label="no_relation")
    assert score.relations["Other"] == (1, 1, 1)


def test_implicit_negatives_match_any_null_label(score_contents):
    key = [make_row(1, "A", sentences_spanned=1), make_row(2, "no_relation", sentences_spanned=1)]
    assert_all_correct(score_contents("1\tA\n2\tOther\n", key), 2)


REPEATED_KEY = [make_row(1, "A"), make_row(2, "B"), make_row(1, "C"), make_row(1, "D")]
RUN_LINES = "1\tA\n2\tB\n1#2\tC\n1#3\tD\n"


@pytest.mark.parametrize(
    "answers",
    [
        add_predictions(REPEATED_KEY[::-1]),
        "1\tA\n2\tB\n1\tC\n1\tD\n",
        RUN_LINES,
        "2\tB\n1#3\tD\n1\tA\n1#2\tC\n",
    ],
    ids=["reversed records", "lines in order", "run", "shuffled run"],
)
def test_repeated_ids_are_matched(score_contents, answers):
    assert_all_correct(score_contents(answers, REPEATED_KEY), 4)


def test_records_with_repeated_ids_match_key_of_run(score_contents):
    assert_all_correct(score_contents(add_predictions(REPEATED_KEY), RUN_LINES), 4)


def test_unanswered_row_with_repeated_id_is_skipped(score_contents):
    score = score_contents(add_predictions(REPEATED_KEY[1:]), REPEATED_KEY)
    assert (score.skipped, score.relations["A"]) == (1, (0, 0, 1))


def test_identical_rows_each_match_one_answer(score_contents):
    key = [*REPEATED_KEY, REPEATED_KEY[0]]
    assert_all_correct(score_contents(add_predictions(key), key), 5)


def test_run_suffixes_skip_second_label_of_pair(score_contents):
    key = [REPEATED_KEY[0], REPEATED_KEY[0] | {"label": "E"}, *REPEATED_KEY[1:]]
    assert_all_correct(score_contents(RUN_LINES, key), 4)


def test_run_suffixes_skip_existing_ids(score_contents):
    key = [make_row("a", "A"), make_row("a", "B"), make_row("a#2", "C")]
    assert_all_correct(score_contents("a\tA\na#3\tB\na#2\tC\n", key), 3)


@pytest.mark.parametrize("answers", ["2\tB\n1\tC\n1#2\tD\n", "1\tA\n1\tC\n1\tD\n2\tB\n"])
def test_ambiguous_repeated_ids_are_rejected_with_remedy(score_contents, answers):
    with pytest.raises(UserError, match=r"the id '1' is also at.*Make the ids unique.*keys/"):
        score_contents(answers, REPEATED_KEY)


def test_record_with_repeated_id_and_other_text_is_rejected(score_contents):
    with pytest.raises(UserError, match="with this text and offsets, is not in the key"):
        score_contents(add_predictions([make_row(1, "Z")]), REPEATED_KEY)


def test_record_answered_twice_is_rejected(score_contents):
    with pytest.raises(UserError, match="Remove the repeated answers"):
        score_contents(add_predictions(OTHER_KEY * 2), OTHER_KEY)


SPLIT_KEY = [
    make_row(row_id, label, split=split)
    for split, labels in (("train", "ABC"), ("dev", "DE"), ("test", "AF"))
    for row_id, label in enumerate(labels)
]


def test_record_in_two_splits_matches_row_of_its_split(score_contents):
    assert_all_correct(score_contents(add_predictions(SPLIT_KEY[-2:]), SPLIT_KEY), 2)


def test_ids_repeated_across_splits_match_the_fully_answered_split(score_contents):
    key = [row for row in SPLIT_KEY if row["split"] != "dev"]
    assert_all_correct(score_contents("0\tA\n1\tF\n", key), 2)


def test_ids_that_fit_several_splits_are_rejected(score_contents):
    with pytest.raises(UserError, match=r"fit several splits.*--split"):
        score_contents("0\tD\n1\tE\n", SPLIT_KEY)


def test_split_option_selects_among_repeated_ids(score_contents):
    assert_all_correct(score_contents("0\tD\n1\tE\n", SPLIT_KEY, split="dev"), 2)
