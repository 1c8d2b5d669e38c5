import logging
from unittest.mock import patch

import pytest

from relax.runtime.loggers import preserve_root_logger, suppress_info_logs


@pytest.fixture
def logger():
    logger = logging.getLogger(__name__)
    yield logger
    logger.handlers.clear()
    logger.setLevel(logging.NOTSET)


def log_in_nested_blocks(logger):
    with patch.object(logging.root, "handlers", []), preserve_root_logger(), preserve_root_logger():
        logger.warning("message")


def test_unhandled_warning_is_printed_once(logger, capsys):
    log_in_nested_blocks(logger)
    assert capsys.readouterr().err == "message\n"


def test_handled_warning_is_not_printed(logger, capsys):
    logger.addHandler(logging.NullHandler())
    log_in_nested_blocks(logger)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("level", "expected"), [(logging.INFO, logging.WARNING), (logging.ERROR, logging.ERROR)]
)
def test_level_is_raised_only_in_block(logger, level, expected):
    logger.setLevel(level)
    with suppress_info_logs([logger.name]):
        assert logger.level == expected
    assert logger.level == level
