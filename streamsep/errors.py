"""The exceptions that streamsep raises on purpose."""


class StreamsepError(Exception):
    """A fault that the user can mend. Its message names the cause and the remedy."""


class InputError(StreamsepError, ValueError):
    """Audio or an option that cannot be used."""
