"""The request schemas and limits, and the error for a rejected request."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

MAX_BODY_BYTES = 1_000_000
MAX_INPUTS = 1000


class RequestError(Exception):
    """An error response. `index` identifies the invalid input, if there is one."""

    def __init__(self, status: int, detail: str, index: int | None = None) -> None:
        super().__init__(detail)
        self.status, self.detail, self.index = status, detail, index


Input = str | dict[str, Any]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    inputs: list[Input]

    def __len__(self) -> int:
        return len(self.inputs)


class PredictRequest(Request):
    inputs: list[Input] = Field(
        description="Tagged sentences or records",
        examples=[["The <e1>fire</e1> came from a faulty <e2>heater</e2>."]],
    )
    top_k: int = Field(1, ge=1, description="The number of labels to return for each pair")
    explain: bool = Field(False, description="Add each word's attribution for the label")


class ExtractRequest(Request):
    inputs: list[Input] = Field(
        description="Texts, or documents with a text and optionally an id and entities",
        examples=[["The storm caused a flood."]],
    )
    threshold: Annotated[float, Field(ge=0, le=1)] | None = Field(
        None, description="The minimum probability of a triple", examples=[0.5]
    )
