"""The one error type for a user's mistake."""


class UserError(Exception):
    """Bad input or settings. The message is one line: the file, line or flag, and the remedy."""
