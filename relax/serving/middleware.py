"""ASGI middleware that rejects a request before it reaches a route."""

import asyncio
import ipaddress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from relax.serving.requests import MAX_BODY_BYTES

BODY_TIMEOUT_SECONDS = 30  # between two chunks of a body


class BodyLimitMiddleware:
    """Limits the size of the body and the time to wait for it.

    Starlette's size limit responds in plain text.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        byte_count, is_incomplete = 0, scope["type"] == "http"

        async def receive_within_limits() -> Message:
            nonlocal byte_count, is_incomplete
            if not is_incomplete:
                return await receive()
            try:
                async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
                    message = await receive()
            except TimeoutError as error:
                detail = f"The rest of the body did not arrive in {BODY_TIMEOUT_SECONDS} seconds."
                raise HTTPException(408, detail, {"Connection": "close"}) from error
            except asyncio.CancelledError as error:
                raise make_shutdown_error() from error
            is_incomplete = message.get("more_body", False)
            byte_count += len(message.get("body", b""))
            if byte_count > MAX_BODY_BYTES:
                raise HTTPException(
                    413,
                    f"The request body is larger than the limit of {MAX_BODY_BYTES:,} bytes. "
                    "Split the text into several requests.",
                )
            return message

        await self._app(scope, receive_within_limits, send)


class LoopbackHostMiddleware:
    """Rejects a `Host` header that is neither a loopback name or address nor `host`.

    This stops DNS rebinding, by which a web page reaches a server on its visitor's machine.
    Starlette's `TrustedHostMiddleware` responds in plain text, and accepts no address ranges.
    """

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app, self._host = app, host.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Only an HTTP/1.0 client can omit the header, and no browser does.
        header = Headers(scope=scope).get("host") if scope["type"] == "http" else None
        if header is None or self._is_allowed(header):
            await self._app(scope, receive, send)
            return
        detail = (
            "This server listens on loopback, so the Host header must be localhost or a loopback "
            f"address, and is {header!r}. A proxy in front of it must rewrite the header."
        )
        await JSONResponse({"detail": detail}, 403)(scope, receive, send)

    def _is_allowed(self, header: str) -> bool:
        name, separator, port = header.lower().rpartition(":")
        name = (name if separator and port.isdigit() else header.lower()).strip("[]")
        try:
            return ipaddress.ip_address(name).is_loopback
        except ValueError:
            return name == self._host or name.rpartition(".")[2] == "localhost"


def make_shutdown_error() -> HTTPException:
    """Returns the error for a request that uvicorn cancels when its shutdown timeout expires."""
    return HTTPException(503, "The server is shutting down.", {"Connection": "close"})
