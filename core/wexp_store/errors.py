"""Why the store turns a request down."""

from wexp.errors import WexpError


class NotFoundError(WexpError):
    """Nothing has that id or name."""

    def __init__(self, kind: str, reference: str) -> None:
        super().__init__(f"There is no {kind} {reference!r:.100}.")


class ConflictError(WexpError):
    """The request does not fit what is stored."""


class QueueFullError(WexpError):
    """Too many jobs are waiting. A later try may succeed."""


class UnavailableError(WexpError):
    """The database does not answer."""

    def __init__(self) -> None:
        super().__init__("The database is unavailable.")

    @property
    def reason(self) -> str:
        """The first line of the driver's message, for the log and the operator."""
        return str(getattr(self.__cause__, "orig", self.__cause__)).partition("\n")[0]
