"""R's conditions, as Python sees them."""


class RError(RuntimeError):
    """R is missing, or a call to it failed."""


class RWarning(UserWarning):
    """A warning that R gave."""
