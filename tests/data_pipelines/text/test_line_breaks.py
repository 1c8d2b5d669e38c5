import textwrap

import pytest

from data_pipelines.text.segmentation import find_sentence_bounds

NEWLINES = ["\n", "\r\n", "\r", "\u2028"]
LONG_SENTENCE = (
    "Smoke rose for hours, and the road stayed shut until the evening, when the last of the crews "
    "left the site and the residents went home."
)


def split_sentences(text, language="en"):
    return [text[start:end] for start, end in find_sentence_bounds(text, [], language)]


@pytest.mark.parametrize("newline", NEWLINES)
@pytest.mark.parametrize(
    ("language", "lines"),
    [
        ("en", ["Smoking causes cancer", "Bees make wax", "The heater caused the fire"]),
        ("en", ["smoking causes cancer", "bees make wax", "the heater caused the fire"]),
        ("en", ["Effects of smoking", "Alcohol causes cirrhosis."]),
        ("en", ["Vaccines", "mRNA causes a response."]),
        ("en", ["Effects of smoking on adults in northern Europe", "Alcohol causes cirrhosis."]),
        ("en", ["# Causes", "smoke causes coughs.", "-----", "| fire | heat |", "| ice | cold |"]),
        ("en", ["We found these causes", "- smoke causes coughs,", "- bees make wax", "The end"]),
        ("en", ["Causes:", "smoking", "alcohol"]),
        ("en", ["\u2022smoke causes coughs", "\u2022bees make wax"]),
        ("en", ["a) smoke causes coughs", "b) bees make wax"]),
        ("en", ["Known side effects", "nausea", "headache", "skin rash", "The drug causes fever."]),
        ("en", ["Known side effects", "muscle weakness", "blurred vision"]),
        ("en", ["Known side effects", "nausea", "HIV infection", "skin rash"]),
        ("en", ["These are the side effects that patients reported most", "nausea", "skin rash"]),
        ("en", ["Ingredients", "flour", "sugar", "butter", "eggs"]),
        ("en", ["Drug\tEffect", "aspirin\tbleeding", "morphine\tnausea", "statin\tpain"]),
        ("en", ["Adverse effects", "aspirin\tbleeding,", "morphine\tnausea", "see below."]),
        ("de", ["Folgen des Rauchens", "Alkohol verursacht eine Zirrhose."]),
        ("zh", ["吸烟的影响", "酒精导致肝硬化。"]),
        ("zh", ["吸烟导致癌症", "蜜蜂制造蜂蜡", "加热器引起了火灾"]),
        ("hi", ["धूम्रपान के प्रभाव", "शराब से यकृत खराब होता है।"]),
    ],
)
def test_standalone_line_is_a_sentence(language, lines, newline):
    assert split_sentences(newline.join(lines), language) == lines


@pytest.mark.parametrize("newline", NEWLINES[:3])
@pytest.mark.parametrize(
    "text",
    [
        "It was soon clear to everybody who came to look that the faulty heater\nhad caused it.",
        "It was soon clear to everybody that the company had hired\nMira Tolland in May.",
        "It was soon clear to everybody that the heater had burned\n40 houses in the town.",
        "It was soon clear to everybody that the company had hired Dr.\nTolland in May.",
        "The faulty heater\ncaused the fire",
        "the faulty heater\ncaused the fire.",
        "The firm was founded by\nMira Tolland.",
        "It was soon clear to everybody that the faulty heater\n- an old one - caused the fire.",
        "- The faulty heater that the firm bought in central\n  Paris caused the fire",
        "The faulty heater\ncaused great damage\nnear old houses in\nParis last week.",
        "The faulty heater\ncaused great harm\nnear seven houses\nlast week.",
        "-\tThe faulty heater\n\tcaused the fire.",
        "> The faulty heater\n> caused the fire.",
    ],
)
def test_wrapped_sentence_is_joined(text, newline):
    text = text.replace("\n", newline)
    assert split_sentences(text) == [text]


@pytest.mark.parametrize("width", [45, 60, 72])
@pytest.mark.parametrize(
    ("language", "sentence"),
    [
        ("en", "In May Mira Tolland met Oren Vask near Quillby Works, Haldane Mills and Pell. "),
        ("en", "THE HEATER IS SOLD AS IT IS AND THE MAKER IS NOT LIABLE FOR ANY FIRE OR SMOKE. "),
        ("de", "Der alte Ofen im Keller des Hauses verursachte am Montag einen großen Brand. "),
        ("hi", "पुराने घर के तहखाने में रखे खराब हीटर से सोमवार की रात को बहुत बड़ी आग लग गई थी। "),
        ("zh", "星期一晚上老房子地下室里的一台有故障的加热器引起了一场很大的火灾。"),
    ],
)
def test_wrapping_does_not_change_sentences(language, sentence, width):
    wrapped = textwrap.fill(sentence * 6, width // 2 if language == "zh" else width)
    actual = ["".join(part.split()) for part in split_sentences(f"X\n{wrapped}", language)]
    assert actual == ["X", *["".join(sentence.split())] * 6]


def test_headline_is_a_sentence_in_an_unwrapped_document():
    lines = [
        "Factory fire kills three workers in northern Spain",
        "Police said a heater caused it.",
    ]
    text = "\n".join([*lines, "", LONG_SENTENCE])
    assert split_sentences(text) == [*lines, LONG_SENTENCE]


def test_one_long_line_does_not_split_wrapped_sentences():
    wrapped = "It was soon clear to everybody that the company had hired\nMira Tolland in May."
    paragraphs = [*[wrapped] * 8, LONG_SENTENCE]
    assert split_sentences("\n\n".join(paragraphs)) == paragraphs


def test_wrapped_transcript_is_joined():
    text = textwrap.fill("and so we went down to the cellar and saw the old heater " * 5, 50)
    assert split_sentences(text) == [text]


@pytest.mark.parametrize("separator", ["\n \n", "\r\n\t\r\n", "\r\r"])
def test_blank_line_ends_a_sentence(separator):
    assert split_sentences(f"Causes of{separator}smoke rose.") == ["Causes of", "smoke rose."]


def test_entity_over_a_line_break_is_not_split():
    assert find_sentence_bounds("Ann met Mira\nTolland", [(8, 20)]) == [(0, 20)]
