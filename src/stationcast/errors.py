"""The one error that users are meant to see."""


class StationcastError(Exception):
    """A problem the user can put right. The message names the file or option, the cause and the cure."""
