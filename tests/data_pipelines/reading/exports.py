"""The same annotation in each tool's format. The tail is the second "Acme"."""

import io

import openpyxl

from data_pipelines.schema.labels import is_null

TEXT = "Acme said that Lena ( 41 ) left Acme ."
TOKENS = TEXT.split()
HEAD, TAIL = (15, 19), (32, 36)
EXPECTED_PAIRS = [(TEXT, (HEAD, TAIL), "left")]


def get_entity_names(record):
    return [record.text[span.start : span.end] for span in (record.head, record.tail)]


def get_related_pairs(records):
    """Returns the text, the offsets and the label of each record that has a relation."""
    return [(r.text, r.offsets, r.label) for r in records if r.label != "no_relation"]


def get_triples(records):
    """Returns the head, the label and the tail of each record that has a relation."""
    return [
        (r.text[r.head.start : r.head.end], r.label, r.text[r.tail.start : r.tail.end])
        for r in records
        if not is_null(r.label)
    ]


def build_workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def build_opennre_row(text=TEXT, head=HEAD, tail=TAIL, names=("Lena", "Acme"), relation="left"):
    spans = {"h": {"name": names[0], "pos": head}, "t": {"name": names[1], "pos": tail}}
    return {"text" if isinstance(text, str) else "token": text, **spans, "relation": relation}


def build_doccano_row(text, entities, relations=(), **fields):
    """Returns a doccano row. `entities` maps each name, which must occur once, to its type."""
    spans = [
        {
            "id": 10 - index,
            "start_offset": text.index(name),
            "end_offset": text.index(name) + len(name),
            "label": entity_type,
        }
        for index, (name, entity_type) in enumerate(entities.items())
    ]
    ids = {name: span["id"] for name, span in zip(entities, spans, strict=True)}
    items = [
        {"from_id": ids[head], "to_id": ids[tail], "type": label} for head, label, tail in relations
    ]
    return {"text": text, "entities": spans, "relations": items, **fields}


def build_label_studio_task(text=TEXT, head=HEAD, tail=TAIL, direction="right", **annotation):
    regions = [
        {
            "id": name,
            "type": "labels",
            "value": {"start": start, "end": end, "text": name, "labels": ["X"]},
        }
        for name, (start, end) in (("Lena", head), ("Acme", tail))
    ]
    relation = {"type": "relation", "from_id": "Lena", "to_id": "Acme", "labels": ["left"]}
    result = [relation | {"direction": direction}, *regions]
    return {"id": 5, "data": {"text": text}, "annotations": [{"result": result, **annotation}]}


def build_prodigy_row(answer="accept"):
    head, tail = ({"start": start, "end": end, "label": "X"} for start, end in (HEAD, TAIL))
    relations = [{"head_span": head, "child_span": tail, "label": "left"}]
    return {"spans": [head, tail], "text": TEXT, "relations": relations, "answer": answer}


TACRED = {
    "token": [token.replace("(", "-LRB-").replace(")", "-RRB-") for token in TOKENS],
    **{"subj_start": 3, "subj_end": 3, "obj_start": 8, "obj_end": 8},
    **{"subj_type": "PERSON", "obj_type": "ORG", "relation": "left"},
}
SPERT = {
    "entities": [{"type": "Org", "start": 8, "end": 9}, {"type": "Peop", "start": 3, "end": 4}],
    "tokens": TOKENS,
    "relations": [{"type": "left", "head": 1, "tail": 0}],
}
DOCCANO = {
    "text": TEXT,
    "entities": [
        {"id": 1, "start_offset": 32, "end_offset": 36, "label": "ORG"},
        {"id": 0, "start_offset": 15, "end_offset": 19, "label": "PERSON"},
    ],
    "relations": [{"from_id": 0, "to_id": 1, "type": "left"}],
}
FEWREL = {"tokens": TOKENS, "h": ["lena", "Q1", [[3]]], "t": ["acme", "Q2", [[8]]]}
DEEPKE = {
    **{"sentence": TEXT, "relation": "left"},
    **{"head": "Lena", "head_offset": 15, "tail": "Acme", "tail_offset": 32},
}
TAGGED = "Acme said that <e1>Lena</e1> ( 41 ) left <e2>Acme</e2> ."
