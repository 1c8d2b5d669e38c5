import pytest

from data_pipelines.errors import UserError
from data_pipelines.reading import read_records
from tests.data_pipelines.reading.exports import get_triples

TEXT = "Mira founded Quillby Works."
ENTITIES = ["T1\tPER 0 4\tMira", "T2\tORG 13 26\tQuillby Works"]
RELATION = "R1\tfounded Arg1:T1 Arg2:T2"
FOUNDED = ("Mira", "founded", "Quillby Works")


def write_document(directory, lines, text=TEXT, name="a"):
    (directory / f"{name}.txt").write_text(text)
    (directory / f"{name}.ann").write_text("\n".join(lines))


def test_event_arguments_are_relations_from_the_trigger(tmp_path):
    text = "Velkin blocks binding of Dorrin to Pell."
    names = ["Velkin", "blocks", "binding", "Dorrin", "Pell"]
    lines = [f"T{i}\tX {text.index(n)} {text.index(n) + len(n)}\t{n}" for i, n in enumerate(names)]
    lines += ["E1\tInhibition:T1 Cause:T0 Theme:E2", "E2\tBinding:T2 Theme:T3 Theme2:T4 "]
    write_document(tmp_path, lines, text)
    assert get_triples(read_records(tmp_path)) == [
        ("blocks", "Cause", "Velkin"),
        ("blocks", "Theme", "binding"),
        ("binding", "Theme", "Dorrin"),
        ("binding", "Theme", "Pell"),
    ]


def test_event_roles_numbered_from_one_stay_distinct(tmp_path):
    write_document(tmp_path, [*ENTITIES, "T3\tX 5 12\tfounded", "E1\tX:T3 Party1:T1 Party2:T2"])
    assert [label for _, label, _ in get_triples(read_records(tmp_path))] == ["Party1", "Party2"]


@pytest.mark.parametrize(
    ("head", "tail", "config"),
    [
        ("Founder", "Firm", "[relations]\nfounded\tFounder:PER|ORG, Firm:<ENTITY>\n[events]\n"),
        ("ARG0", "ARG1", ""),
        ("Subject", "Object", ""),
    ],
)
def test_roles_give_the_direction_in_either_order(tmp_path, head, tail, config):
    (tmp_path / "annotation.conf").write_text(config)
    write_document(tmp_path, [*ENTITIES, f"R1\tfounded {tail}:T2 {head}:T1"])
    write_document(tmp_path, [*ENTITIES, f"R1\tfounded {head}:T1 {tail}:T2"], name="b")
    assert get_triples(read_records(tmp_path)) == [FOUNDED] * 2


def test_undeclared_roles_in_both_orders_are_rejected(tmp_path):
    write_document(tmp_path, [*ENTITIES, "R1\tfounded Founder:T1 Firm:T2"])
    write_document(tmp_path, [*ENTITIES, "R1\tfounded Firm:T2 Founder:T1"], name="b")
    with pytest.raises(UserError, match=r"b\.ann:3.*a\.ann:3.*annotation\.conf"):
        list(read_records(tmp_path))


@pytest.mark.parametrize(
    "entity",
    [
        "13 26;21 26\tQuillby Works Works",
        "13 26;13 20\tQuillby Works Quillby",
        "21 26;13 20\tWorks Quillby",
        "21 26;13 20\tQuillby Works",
    ],
)
def test_fragments_may_overlap_or_be_unordered(tmp_path, entity):
    write_document(tmp_path, [ENTITIES[0], f"T2\tORG {entity}", RELATION])
    assert get_triples(read_records(tmp_path)) == [FOUNDED]


@pytest.mark.parametrize("name", ["Quillby\nWorks", "Quillby\nA1 Works\nEast Ltd"])
def test_entity_may_span_line_breaks(tmp_path, name):
    lines = [ENTITIES[0], f"T2\tORG 13 {13 + len(name)}\t{name}", RELATION]
    write_document(tmp_path, lines, f"Mira founded {name}.")
    assert get_triples(read_records(tmp_path)) == [("Mira", "founded", name)]


def test_invalid_line_is_not_parsed_as_an_event(tmp_path):
    write_document(tmp_path, [*ENTITIES, "East Ltd", RELATION])
    with pytest.raises(UserError, match=r"a\.ann:3: 'East Ltd' is not a brat annotation"):
        list(read_records(tmp_path))


def test_undeclared_roles_keep_the_file_order(tmp_path):
    write_document(tmp_path, [*ENTITIES, "R1\tfounded Founder:T1 Firm:T2"])
    assert get_triples(read_records(tmp_path)) == [FOUNDED]


def test_relation_with_unknown_entity_id_is_rejected(tmp_path):
    write_document(tmp_path, [*ENTITIES, "R3\tHolds Arg1:T1 Arg2:T9"])
    with pytest.raises(UserError, match=r"a\.ann:3: the relation names T9"):
        list(read_records(tmp_path))


@pytest.mark.parametrize("hidden_path", [".trash/a", ".ipynb_checkpoints/a", "dev/.old/a", ".a"])
def test_hidden_documents_are_ignored(tmp_path, hidden_path):
    directory = tmp_path / ".corpus"  # only the names below the input directory count
    (directory / hidden_path).parent.mkdir(parents=True)
    for name in ("a", hidden_path):
        write_document(directory, [*ENTITIES, RELATION], name=name)
    assert {record.extra["document"] for record in read_records(directory)} == {"a"}


@pytest.fixture
def collection_records(tmp_path):
    """The records of a document with each type of annotation line, in a `test` subdirectory."""
    config = "[relations]\nMeets Arg1:G, Arg2:G, <REL-TYPE>:symmetric"
    (tmp_path / "annotation.conf").write_text(config)
    (tmp_path / "test").mkdir()
    lines = [
        "T1\tG 11 14;24 29\tred wires",  # the offsets count CR LF as one character
        "T2\tG 37 40\tpin",
        "T3\tG 44 47\tpeg",
        "*\tEquiv T2 T3",
        "R1\tMeets Arg1:T1 Arg2:T2\t",
        "R2\tHolds Arg2:T1 Arg1:T3",
        "A1\tNegation T1",
        "#1\tAnnotatorNotes T1\tcheck",
    ]
    text = "Title\r\n\r\nThe red and blue wires meet a pin or peg."
    write_document(tmp_path, lines, text, "test/a")
    return list(read_records(tmp_path))


def test_only_relation_lines_become_relations(collection_records):
    wires = "red and blue wires"
    expected = [(wires, "Meets", "pin"), ("pin", "Meets", wires), ("peg", "Holds", wires)]
    assert get_triples(collection_records) == expected
    assert len(collection_records) == 6


def test_subdirectory_gives_the_document_id_and_the_split(collection_records):
    extra = collection_records[0].extra
    assert (extra["document"], extra["split"]) == ("test/a", "test")
