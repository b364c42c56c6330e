"""Figures for a paper. Each function returns a matplotlib figure and leaves pyplot alone.

Names load on first use, so a command that draws nothing never waits for matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
