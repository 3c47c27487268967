"""Iris segmentation that says when it is wrong."""

import lazy_loader

# Names load on first use, so that the command line can limit NumPy's thread count before NumPy starts.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
