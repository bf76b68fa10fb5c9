"""Errors whose text is written for the user: each names the cause and the fix."""


class UserError(Exception):
    """Shown as it is, with no traceback, on the page, over REST and on the command line."""


class InputError(UserError):
    """A file, label or option cannot be used as given."""


class UnavailableError(UserError):
    """Something that the product needs, such as a worker or weights, is not there now."""
