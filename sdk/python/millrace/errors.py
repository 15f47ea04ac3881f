"""How a plugin fails its step. Any other exception counts as retryable, and its traceback is logged."""


class Invalid(Exception):
    """The data or options are wrong, so the step is never retried."""


class Retryable(Exception):
    """The cause may pass, so the step's `retries` apply."""
