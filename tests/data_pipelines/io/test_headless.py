import pytest

from data_pipelines.errors import UserError

SENTENCES = ["<e1>Bees</e1>, they say, make <e2>wax</e2>.", "A <e1>lid</e1> of a <e2>jar</e2>"]
UNDIRECTED_TEMPLATES = ["0\t{text}", "{text},made by", '"{text}";7']


def format_lines(template):
    return "\n".join(template.format(text=text) for text in SENTENCES)


@pytest.mark.parametrize(
    "template", ["{label}\t{text}", "{text}\t{label}", '"{text}", {label}', '1,"{text}",{label}']
)
def test_table_with_directed_labels_needs_no_header(read_content, template):
    labels = ["Product-Producer(e2,e1)", "Other"]
    rows = zip(SENTENCES, labels, strict=True)
    records = read_content(
        "\n".join(template.format(text=text, label=label) for text, label in rows)
    )
    assert [record.text for record in records] == ["Bees, they say, make wax.", "A lid of a jar"]
    assert [record.label for record in records] == labels
    assert records[1].origin.endswith("data:2")


@pytest.mark.parametrize("template", UNDIRECTED_TEMPLATES)
def test_table_with_undirected_labels_needs_a_header(read_content, template):
    with pytest.raises(UserError, match="data:1: this looks like a table with no header"):
        read_content(format_lines(template))


@pytest.mark.parametrize("template", UNDIRECTED_TEMPLATES)
def test_tagged_input_format_disables_table_detection(read_content, template):
    assert len(read_content(format_lines(template), input_format="tagged")) == 2


def test_distinct_first_cells_are_ids(read_content):
    records = read_content(f"1\t{SENTENCES[0]}\n2\t{SENTENCES[1]}")
    assert [record.id for record in records] == ["1", "2"]


@pytest.mark.parametrize("ending", [" costs 1,000", ",很大", ", he said", ",so they say…"])
def test_text_after_a_final_comma_is_not_a_label(read_content, ending):
    assert read_content(format_lines("{text}" + ending))[0].text.endswith(ending)
