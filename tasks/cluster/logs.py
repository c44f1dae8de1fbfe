"""Keeping the logs of libraries off the terminal."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def silenced(*names: str) -> Iterator[None]:
    """Drop whatever reaches these loggers, from their children too."""
    with ExitStack() as restore:
        for logger in map(logging.getLogger, names):
            restore.callback(setattr, logger, "handlers", logger.handlers)
            restore.callback(setattr, logger, "propagate", logger.propagate)
            logger.handlers, logger.propagate = [logging.NullHandler()], False
        yield
