"""What can go wrong."""


class FatnodeError(Exception):
    """The base of fatnode's errors."""


class UsageError(FatnodeError, ValueError):
    """The program has asked for something that cannot be done."""


class PoolFullError(FatnodeError, MemoryError):
    """The node's buffer budget has no room. The message names the size needed."""


class HandlerError(FatnodeError):
    """A handler or a service has failed on a server."""

    def __init__(self, message: str, handler: str, server: int, traceback: str) -> None:
        super().__init__(message, handler, server, traceback)
        self.handler = handler
        """The handler's name."""
        self.server = server
        """The server's rank."""
        self.traceback = traceback
        """The exception, as Python would have printed it on the server."""

    def __str__(self) -> str:
        return str(self.args[0])
