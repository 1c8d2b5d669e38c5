import pytest

from relax import UserError
from relax.extraction.tag_schemes import decode_spans, parse_tags

ADJACENT = [(0, 2, "PER"), (3, 3, "PER"), (5, 5, "LOC")]


@pytest.mark.parametrize(
    ("sequence", "expected"),
    [
        ("B-PER I-PER I-PER B-PER O B-LOC", ADJACENT),
        ("I-PER I-PER I-PER B-PER O I-LOC", ADJACENT),
        ("B-PER I-PER E-PER S-PER O S-LOC", ADJACENT),
        ("B-PER M-PER E-PER S-PER O S-LOC", ADJACENT),
        ("B-PER I-PER L-PER U-PER O U-LOC", ADJACENT),
        ("I-PER I-PER E-PER I-PER O I-LOC", ADJACENT),
        ("b-PER i-PER e-PER s-PER o s-LOC", ADJACENT),
        ("B_PER I_PER I_PER B_PER 0 B_LOC", ADJACENT),
        ("PER-B PER-I PER-I PER-B O LOC-B", ADJACENT),
        ("PER PER LOC O E-MAIL", [(0, 1, "PER"), (2, 2, "LOC"), (4, 4, "E-MAIL")]),
        ("B-B_cell I-B_cell O B-E-MAIL", [(0, 1, "B_cell"), (3, 3, "E-MAIL")]),
        ("B I B O", [(0, 1, ""), (2, 2, "")]),
        ("[CLS] B-PER <pad> O", [(1, 1, "PER")]),
    ],
)
def test_tags_become_spans(sequence, expected):
    labels = sorted(set(sequence.split()))
    tags = dict(zip(labels, parse_tags(labels, "tagger"), strict=True))
    assert list(decode_spans(tags[label] for label in sequence.split())) == expected


@pytest.mark.parametrize("labels", [["LABEL_0", "LABEL_1"], ["NEGATIVE", "POSITIVE"]])
def test_labels_without_outside_tag_are_rejected(labels):
    with pytest.raises(UserError, match=f"has no O tag.*{labels[0]}"):
        parse_tags(labels, "tagger")
