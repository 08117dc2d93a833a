"""One small result of every class, for the contract test.

Each module has `SPECIMENS`, from a name to a function that takes no arguments. A name is the
result's class, with any suffix after a dash: "Glm", "Glm-weighted". Where a method takes a frame,
it gets `marked(frame)`, so that the test can look for row labels in a file saved without rows.
"""

import importlib
import pkgutil

ROW_MARK = "private-row-"


def marked(frame):
    return frame.set_axis([f"{ROW_MARK}{number}" for number in range(len(frame))])


def all_specimens():
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return {name: make for module in modules for name, make in module.SPECIMENS.items()}
