"""Small networks found by evolution, finished by gradient training and combined by boosting.

Names load on first use, so the core never waits for scikit-learn, nor `--help` for JAX.
"""

import gc

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if not gc.isenabled():
        return _load(name)
    # Importing makes many objects and frees none, so a fifth of its time would go to collecting.
    gc.disable()
    try:
        return _load(name)
    finally:
        gc.enable()
