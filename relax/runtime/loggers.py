"""Changes process-wide loggers temporarily, so that a caller's logging setup survives."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager


class _LastResortHandler(logging.Handler):
    """Applies `logging.lastResort` to a record that has no handler of any other class."""

    def emit(self, record: logging.LogRecord) -> None:
        handlers: list[logging.Handler] = []
        logger: logging.Logger | None = logging.getLogger(record.name)
        while logger:
            handlers += logger.handlers
            logger = logger.parent
        is_unhandled = all(isinstance(handler, _LastResortHandler) for handler in handlers)
        # Nested blocks each add an instance, and only the first one prints.
        if is_unhandled and handlers[:1] == [self] and logging.lastResort:
            logging.lastResort.handle(record)


@contextmanager
def preserve_root_logger() -> Iterator[None]:
    """Prevents Orbax, Grain and TFDS from configuring the root logger in the block.

    They log through absl, which calls `logging.basicConfig` if the root logger has no handler.
    The caller's later call to `basicConfig` would then have no effect.
    """
    handler = _LastResortHandler(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


@contextmanager
def suppress_info_logs(logger_names: Iterable[str]) -> Iterator[None]:
    """Raises the level of the named loggers to at least `WARNING` in the block."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, logger_names):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(max(logger.getEffectiveLevel(), logging.WARNING))
        yield
