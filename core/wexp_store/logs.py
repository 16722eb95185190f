"""One log format for the API, the workers and the libraries under them."""

import logging
import sys

import structlog
from structlog.typing import Processor

from wexp_store.settings import Settings


def configure_logging(settings: Settings) -> None:
    """Write to stderr. Values bound with `structlog.contextvars` join every line."""
    details: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    # Tracebacks stay plain: the richer kinds show local variables, which may hold secrets.
    rendering: list[Processor] = [
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    if settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty()):
        plain = structlog.dev.plain_traceback
        rendering = [structlog.dev.ConsoleRenderer(colors=False, exception_formatter=plain)]
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    structlog.configure(
        processors=[*details, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )

    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler()
    handler.setFormatter(
        formatter(
            processors=[formatter.remove_processors_meta, *rendering], foreign_pre_chain=details
        )
    )
    library_level = level if level == logging.DEBUG else max(level, logging.WARNING)
    logging.basicConfig(handlers=[handler], level=library_level, force=True)
    logging.getLogger("numba").setLevel(logging.WARNING)
    logging.captureWarnings(True)
