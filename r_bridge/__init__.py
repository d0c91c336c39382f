"""Everything that touches R. Arrays go in and come out; no R object escapes.

R starts on first use. Calls from any thread are safe, and leave R's seed and global environment as found.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
