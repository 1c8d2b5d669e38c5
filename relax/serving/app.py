"""The HTTP routes, and the response for each kind of error."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi import Request as Connection
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from data_pipelines.io.json_output import encode_json
from relax.extraction.triples import Entity, SkippedSpan
from relax.reporting.policy import add_content_security_policy
from relax.serving.middleware import (
    BodyLimitMiddleware,
    LoopbackHostMiddleware,
    make_shutdown_error,
)
from relax.serving.requests import (
    MAX_BODY_BYTES,
    MAX_INPUTS,
    ExtractRequest,
    PredictRequest,
    Request,
    RequestError,
)
from relax.serving.service import Service
from relax.version import __version__

log = logging.getLogger(__name__)

MAX_ACTIVE_REQUESTS = 256

type PendingBody = Coroutine[Any, Any, dict[str, Any]]


class Predictions(BaseModel):
    """`results` has one entry for each input."""

    results: list[dict[str, Any]]


class Triples(BaseModel):
    """Each list has one entry for each input. Offsets are Python string indices into its text."""

    results: list[list[dict[str, Any]]]
    entities: list[list[Entity]]
    skipped: list[list[SkippedSpan]]
    warnings: list[list[str]]


class ErrorResponse(BaseModel):
    """`index` identifies the invalid input, if there is one."""

    detail: str
    index: int | None = None


_ERROR_RESPONSES: Any = {
    413: {
        "description": f"Over {MAX_INPUTS:,} inputs or {MAX_BODY_BYTES:,} bytes, or too many pairs",
        "model": ErrorResponse,
    },
    422: {"description": "An invalid input", "model": ErrorResponse},
    503: {"description": "Too many requests are in progress", "model": ErrorResponse},
}


def build_app(service: Service, loopback_host: str | None = None) -> FastAPI:
    """Returns the app. With `loopback_host`, the name it listens on, it checks the Host header."""
    page = add_content_security_policy(Path(__file__).with_name("page.html").read_text("utf-8"))
    request_semaphore = asyncio.Semaphore(MAX_ACTIVE_REQUESTS)

    @asynccontextmanager
    async def run_scheduler(_: FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(service.scheduler.run())
        yield
        worker.cancel()

    async def handle_request[RequestT: Request](
        handler: Callable[[RequestT], PendingBody], request: RequestT, connection: Connection
    ) -> Response:
        if len(request) > MAX_INPUTS:
            detail = f"The request has {len(request):,} inputs, and the limit is {MAX_INPUTS:,}."
            return _make_response(413, detail=detail)
        if request_semaphore.locked():
            detail = f"The server is busy with {MAX_ACTIVE_REQUESTS} requests. Try again shortly."
            return _make_response(503, {"Retry-After": "1"}, detail=detail)
        try:
            async with request_semaphore:
                body = await _run_until_disconnect(handler(request), connection)
                return _make_response(200, **body)
        except RequestError as error:
            return _make_response(error.status, detail=error.detail, index=error.index)
        except asyncio.CancelledError as error:
            raise make_shutdown_error() from error
        except Exception as error:  # its message is not logged, as it may quote a user's text
            name = type(error).__name__
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("A request failed with %s:\n%s", name, frames)
            detail = f"The server failed with {name}. Its log has the traceback."
            return _make_response(500, detail=detail)

    app = FastAPIOffline(title="relax", version=__version__, lifespan=run_scheduler, redoc_url=None)
    app.add_middleware(BodyLimitMiddleware)
    if loopback_host is not None:
        app.add_middleware(LoopbackHostMiddleware, loopback_host)
    app.exception_handler(HTTPException)(_handle_http_error)
    app.exception_handler(RequestValidationError)(_handle_validation_error)

    @app.post("/predict", response_model=Predictions, responses=_ERROR_RESPONSES)
    async def predict(request: PredictRequest, connection: Connection) -> Response:
        """Labels each pair. A result is the record with `prediction` and `probability`."""
        return await handle_request(service.predict, request, connection)

    @app.post("/extract", response_model=Triples, responses=_ERROR_RESPONSES)
    async def extract(request: ExtractRequest, connection: Connection) -> Response:
        """Finds the triples in each text, and lists its entities and skipped spans."""
        return await handle_request(service.extract, request, connection)

    @app.get("/health", name="health")
    async def get_health() -> dict[str, Any]:
        """Returns the server's status and the model's labels."""
        return {"status": "ready", "labels": service.predictor.labels}

    @app.get("/", include_in_schema=False)
    async def get_page() -> HTMLResponse:
        return HTMLResponse(page)

    return app


async def _run_until_disconnect(
    pending_body: PendingBody, connection: Connection
) -> dict[str, Any]:
    """Returns the result of `pending_body`, or cancels it when the client disconnects."""
    # The body has been read, so the only message left to receive is `http.disconnect`.
    result = asyncio.create_task(pending_body)
    disconnect = asyncio.ensure_future(connection.receive())
    try:
        await asyncio.wait((result, disconnect), return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise RequestError(499, "The client closed the connection.")
        return result.result()
    finally:
        result.cancel()
        disconnect.cancel()


async def _handle_http_error(_: Any, error: HTTPException) -> Response:
    routes = "The routes are POST /predict, POST /extract, GET /health, GET /docs and GET /."
    details = {
        400: "The request body could not be parsed. Send JSON, encoded as UTF-8.",
        404: f"There is no such path. {routes}",
        405: f"This path does not accept this method. {routes}",
    }
    detail = details.get(error.status_code, error.detail)
    return _make_response(error.status_code, dict(error.headers or {}), detail=detail)


async def _handle_validation_error(_: Any, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    location = first["loc"][1:]
    if len(location) > 1 and location[0] == "inputs":
        detail = f"input {location[1]}: expected a string or an object."
        return _make_response(422, detail=detail, index=location[1])
    prefix = "".join(f"{part}: " for part in location if isinstance(part, str))
    hint = 'Send {"inputs": [...]}, with Content-Type: application/json.'
    return _make_response(422, detail=f"{prefix}{first['msg']}. {hint}", index=None)


def _make_response(status: int, headers: dict[str, str] | None = None, **fields: Any) -> Response:
    """Returns `fields` as ASCII JSON, since a passed-through field may hold a lone surrogate."""
    return Response(encode_json(fields, ensure_ascii=True), status, headers, "application/json")
