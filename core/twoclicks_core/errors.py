"""Errors whose text is written for the user: each names the cause and the fix."""


class UserError(Exception):
    """Shown as it is, with no traceback, on the page, over REST and on the command line."""


class InputError(UserError):
    """A file, label or option cannot be used as given."""


class UnavailableError(UserError):
    """Something that the product needs, such as a worker or weights, is not there now."""

    def __init__(self, text: str, retry_after: int = 5) -> None:
        super().__init__(text)
        self.retry_after = retry_after
        """The seconds that a caller should wait before it tries again."""
