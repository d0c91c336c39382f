"""Simulation studies: data sets x rates x replicates x methods x measures, resumable, on any pool."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
