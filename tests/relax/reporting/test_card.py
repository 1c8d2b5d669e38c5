import json
import re

import pytest


@pytest.fixture
def card(run):
    return (run / "model/README.md").read_text()


def test_card_has_test_score(card, run):
    macro_f1 = json.loads((run / "metrics.json").read_text())["test"]["macro_f1"]
    assert f"| Test | 90 | {macro_f1:.1f} (" in card


def test_card_lists_labels(card):
    assert "- Cause-Effect(e1,e2)\n" in card


def test_card_has_no_local_path(card):
    assert not re.search(r"\.jsonl|fixtures", card)
