"""pandas DataFrames as input and output. relax itself never imports pandas."""

from collections.abc import Mapping, Sequence
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.formats.columns import COLUMN_ROLES, get_column_roles
from data_pipelines.reading import Item
from data_pipelines.reading.sources import read_dataframe_rows
from relax.inference.prediction import Prediction


def read_dataframe_items(frame: Any, columns: Mapping[str, str]) -> list[Item]:
    """Returns an item for each row. `columns` maps fields to column names, or the reverse.

    Raises:
        UserError: an entry of `columns` is invalid, or `frame` has no text column.
    """
    roles = get_column_roles(tuple(frame.columns))
    columns_by_field = {field: column for column, field in roles.items()}
    if "text" in frame:
        columns_by_field["text"] = "text"
    for key, value in columns.items():
        field, column = (key, value) if key in COLUMN_ROLES and value in frame else (value, key)
        if field not in COLUMN_ROLES or column not in frame:
            raise UserError(
                f"columns maps {key!r} to {value!r}. One must be a column of the DataFrame, and "
                f"the other one of {', '.join(COLUMN_ROLES)}."
            )
        columns_by_field[field] = column
    if "text" not in columns_by_field:
        raise UserError(
            f"The DataFrame has no column 'text', only {list(frame.columns)}. "
            "Select one with columns={'text': ...}."
        )
    fields = [field for field in columns_by_field if field not in ("id", "label")]
    selected = frame[[columns_by_field[field] for field in fields]]
    return list(read_dataframe_rows(selected.set_axis(fields, axis=1)))


def add_prediction_columns(
    frame: Any, predictions: Sequence[Prediction], top_k: int, explain: bool
) -> Any:
    """Returns a copy of `frame` with the predictions. A name in use gets `predicted_`."""
    attributes = {"prediction": "label"}
    attributes |= {name: name for name in ("probability", "subject", "relation", "object")}
    if top_k > 1:
        attributes["top_k"] = "alternatives"
    if explain:
        attributes["explanation"] = "explanation"
    new_columns = {}
    for column, attribute in attributes.items():
        name = f"predicted_{column}" if column in frame else column
        new_columns[name] = [getattr(prediction, attribute) for prediction in predictions]
    return frame.assign(**new_columns)
