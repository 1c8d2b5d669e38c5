import math

import numpy as np
import pytest

from data_pipelines.io.json_output import encode_json


@pytest.mark.parametrize("number", [math.nan, math.inf, -math.inf, np.float64("nan")])
def test_non_finite_number_becomes_null_at_any_depth(number):
    value = {"a": number, "b": [1, 0.1, ({"c": number},)], "text": "NaN é"}
    assert encode_json(value) == '{"a": null, "b": [1, 0.1, [{"c": null}]], "text": "NaN é"}'


def test_options_apply_to_a_value_with_a_non_finite_number():
    assert encode_json(["é", math.nan], ensure_ascii=True, indent=1) == '[\n "\\u00e9",\n null\n]'
