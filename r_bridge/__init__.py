"""Everything that touches R."""


class RError(RuntimeError):
    """R is missing, or a call to it failed."""
