"""What the engine raises and warns."""


class InputError(ValueError):
    """An argument or a file cannot be used. The message names which, why, and what to do."""


class AccuracyWarning(UserWarning):
    """A result has fewer correct digits than an answer key should, or a moment that was asked for does not exist."""
