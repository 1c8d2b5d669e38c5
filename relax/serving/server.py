"""Loads a predictor, warms it up, and runs the app under uvicorn."""

import ipaddress
import logging
import socket
from collections.abc import Callable, Mapping

import uvicorn

from data_pipelines.errors import UserError
from relax.extraction.extractor import Extractor
from relax.inference.predictor import Predictor
from relax.serving.app import build_app
from relax.serving.service import Service
from relax.serving.warm_up import warm_up

log = logging.getLogger(__name__)

SHUTDOWN_TIMEOUT_SECONDS = 5  # for requests in progress, after SIGTERM or SIGINT


def serve(
    load_predictor: Callable[[], Predictor],
    host: str,
    port: int,
    entities: str | None,
    threshold: float | None,
    type_map: Mapping[str, str] | None,
    language: str = "",
) -> None:
    """Serves the model until SIGTERM or SIGINT. The last four arguments are `Extractor`'s.

    The port is bound first, to fail early, but refuses connections until the model is ready.

    Raises:
        UserError: The address cannot be bound, or the model or `entities` cannot be loaded.
    """
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            listener.bind((host, port))
        except (OSError, OverflowError) as error:
            raise UserError(f"Cannot listen on {host}, port {port}: {error}.") from error
        predictor = load_predictor()
        extractor = Extractor(predictor, entities, threshold, type_map, language=language)
        service = Service(predictor, extractor)
        if entities:
            extractor.finder.find_spans([])  # an explicit entity source must load
        warm_up(service)
        logging.getLogger("data_pipelines").setLevel(logging.ERROR)  # its warnings quote text
        is_loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        # An access log would contain the requested URLs, which may contain a user's text.
        config = uvicorn.Config(
            build_app(service, host if is_loopback else None),
            access_log=False,
            log_level="warning",
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        listener.listen(config.backlog)
        url_host = f"[{host}]" if ":" in host else host
        log.info("Ready at http://%s:%d", url_host, listener.getsockname()[1])
        uvicorn.Server(config).run([listener])
