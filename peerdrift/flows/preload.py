"""A worker's imports, which are most of what a small scan costs."""

import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

UNUSED = ("scipy.stats", "pandas")  # scikit-learn imports them, and they take a third of the time
YOUNG_OBJECTS = 50_000  # a batch makes thousands of lists and dicts, none of them in a cycle


class _StandIn(ModuleType):
    """It gives way to the real module as soon as anything is asked of it."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def preload(modules: list[str]) -> None:
    gc.disable()  # imports make little garbage and many objects
    sys.modules.update({name: _StandIn(name) for name in UNUSED})
    import_module("sklearn.base")
    for name in UNUSED:
        if isinstance(sys.modules[name], _StandIn):
            del sys.modules[name]
    for name in modules:
        import_module(name)
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
    gc.enable()
