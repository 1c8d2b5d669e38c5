import bz2
import io
import pickle
import zipfile

import pytest

from data_pipelines.errors import UserError
from data_pipelines.reading import read_records
from tests.data_pipelines.reading.exports import DOCCANO, TAGGED

TEXT = "Mira founded Quillby."
SPANS = [{"start": 0, "end": 4}, {"start": 13, "end": 20}]
TRIPLES = [["Mira", "founded", "Quillby"]]


def build_zip(member_name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(member_name, "")
    return content.getvalue()


INPUTS = {
    "a Parquet file": b"PAR1\x15\x04\x15\x00PAR1",
    "cannot be read as an xlsx": b"PK\x03\x04 truncated",
    "in no format that relax knows": [{"words": []}],
    "pickle": pickle.dumps([TEXT]),
    "bzip2": bz2.compress(TEXT.encode()),
    "Word": build_zip("word/document.xml"),
    "binary data": bytes(range(256)),
    "data:2: the line has a null": f"text,label\n{TAGGED}\0,left\n",
    "JSON below a comment": '```json\n{"text": "a"}\n```\n',
    "BioC XML": '<?xml version="1.0"?>\n<collection>\n<passage>\n</passage></collection>',
    "PubTator": f"101|t|{TEXT}\n101|a|None.\n101\t0\t4\tMira\tPerson\tD1\n",
    "CoNLL": "Mira B-PER\nfounded O\nQuillby B-ORG\n. O\n",
    "text with no <e1> tag": "The B-52 flew, at last, home.\n" * 30,
    "markers such as [E1]": "sentence,relation\n" + "[E1]a[/E1] [E2]b[/E2],x\n" * 30,
    "markers such as <<": [{"text": "<< a >> blocks [[ b ]]", "label": "x"}] * 30,
    "--columns=text=NAME": "Satz;Klasse\n" + f"{TAGGED};x\n" * 30,
    "--columns=head=NAME": "text,first,second\n" + f"{TEXT},Mira,Quillby\n" * 30,
    "the fields ['words']": [{"words": []}] * 30,
    "DocRED": [{"sents": [], "vertexSet": []}] * 30,
    "triples by name": [{"text": TEXT, "triple_list": t} for t in ([], TRIPLES, TRIPLES)],
    "triples by name in 'triples'": [{"text": TEXT, "entities": SPANS, "triples": TRIPLES}],
    "index their entities": [
        {"text": TEXT, "entities": SPANS, "relations": relations}
        for relations in ([], *[[{"head": 0, "tail": 1, "label": "x"}]] * 30)
    ],
    "CSV export of Label Studio": f'id,label,text\n1,"[{{""start"": 0}}]",{TEXT}\n',
    "not JSON-MIN": [{"text": TEXT}] + [{"text": TEXT, "label": SPANS}] * 30,
}


@pytest.mark.parametrize("skip_bad_rows", [False, True])
@pytest.mark.parametrize("expected", INPUTS)
def test_unsupported_file_gets_one_message(read_content, expected, skip_bad_rows):
    with pytest.raises(UserError) as error:
        read_content(INPUTS[expected], skip_bad_rows=skip_bad_rows)
    message = str(error.value)
    assert expected in message
    assert not any(part in message for part in ("\n", "--skip_bad_rows", "--encoding"))


def test_chemprot_directory_is_identified(tmp_path):
    for name in ("abstracts", "entities", "relations"):
        (tmp_path / f"train_{name}.tsv").touch()
    with pytest.raises(UserError, match="seems to be ChemProt or DrugProt"):
        list(read_records(tmp_path))


def test_encoding_advised_for_unmarked_utf16_reads_the_file(read_content):
    content = f"林若 {TAGGED}".encode("utf-16-le")
    with pytest.raises(UserError, match="--encoding=utf-16-le"):
        read_content(content)
    assert read_content(content, encoding="utf-16-le")[0].text.startswith("林若")


def test_sentence_that_starts_like_a_signature_is_read(read_content):
    assert read_content(f"PAR1 and {TAGGED}")[0].text.startswith("PAR1")


def test_foreign_row_after_annotated_rows_is_a_row_error(read_content):
    foreign = DOCCANO | {"relations": [{"head": 0, "tail": 1, "label": "x"}]}
    assert len(read_content([DOCCANO, foreign], skip_bad_rows=True)) == 2
