"""Progress reporting, which lets library code report on long tasks without printing."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger("partialab")


class Progress:
    """Shows nothing and sends messages to the ``partialab`` logger. Subclass it to show more."""

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Start a task, and yield a function that advances it by a number of units."""
        yield lambda units: None

    def note(self, message: str) -> None:
        """Report something that the user should know now."""
        logger.info(message)

    def warn(self, message: str) -> None:
        """Report something that the user should probably fix."""
        logger.warning(message)


SILENT = Progress()
