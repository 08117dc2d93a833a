"""R values that have no Python form, as users hold them."""

import os
from dataclasses import fields, replace
from operator import is_
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbridge.base.checks import hint
from rbridge.convert import nodes
from rbridge.convert.aliases import restore_names
from rbridge.convert.identity import labelled_value
from rbridge.convert.nodes import Node, Opaque, RList
from rbridge.records import archive
from rbridge.records.public import where_made
from rbridge.records.record import Record
from rbridge.runtime.brief_errors import brief_errors
from rbridge.runtime.exchange import emit_warnings, exchange
from rbridge.runtime.messages import Request, named_arguments
from rbridge.runtime.operators import Operators
from rbridge.runtime.saving import write

if TYPE_CHECKING:
    from rbridge.runtime.pages import RPlot

_FIGURES = {"ggplot", "trellis", "recordedplot", "ggmatrix", "ggsurvplot", "gtable", "pheatmap"}
_PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff", ".eps")


class RObject(Opaque, Operators):
    """A copy of an R value that has no Python form. It can be indexed, saved and passed back.

    `obj["name"]` is a part of it, or an S4 slot, and `obj[0]` is its first part. Operators such as
    `+` are R's, a function can be called, and a plot shows itself in a notebook.

    Examples
    --------
    >>> import rbridge as rb
    >>> round(rb.call("t.test", [1.0, 2.0, 4.0], [5.0, 7.0, 8.0])["p.value"], 4)
    0.0255
    """

    # Python would otherwise loop over it by position, with a trip to R for each part.
    __iter__ = None

    def __getitem__(self, key: str | int) -> Any:
        key = int(key) if isinstance(key, np.integer) else key
        if isinstance(key, bool) or not isinstance(key, str | int):
            raise TypeError(f"An R object is indexed by a name or a position, not by {key!r:.60}.")
        r_key = self.aliases.get(key, key) if isinstance(key, str) else key
        if found := self._ask("object_part", key=r_key):
            return found[0]
        if isinstance(key, int):
            raise IndexError(f"This R object has no part at position {key}.")
        raise KeyError(f"This R object has no part {key!r}.{hint(key, self.keys())}")

    def __contains__(self, key: object) -> bool:
        return key in self.keys()

    def __bool__(self) -> bool:
        """As in R's `if` for an object that holds values. Any other is true."""
        return bool(self._ask("object_truth")) if len(self.payload) or self.origin else True

    def keys(self) -> list[str]:
        """The names of its parts and of its S4 slots."""
        return list(self._ask("object_keys"))

    def tidy(self, **arguments: Any) -> pd.DataFrame:
        """The table of R's `broom::tidy`, with underscores for dots, as in `conf_int=True`."""
        dotted = {name.replace("_", "."): value for name, value in arguments.items()}
        table: pd.DataFrame = self._ask("object_tidy", arguments=dotted)
        return table

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # functions.py and pages.py are built on this class.
        from rbridge.runtime.functions import call

        return call(self, *args, **kwargs)

    def figure(self, *, size: tuple[float, float] = (7, 5), dpi: int = 100) -> "RPlot":
        """The page that R draws for a ggplot, a lattice plot or the like. `size` is in inches."""
        from rbridge.runtime.pages import read_pages

        if min(*size, dpi) <= 0:
            raise ValueError("size and dpi must be positive.")
        device = {"width": size[0], "height": size[1], "res": dpi}
        pages = list(read_pages(self._ask("object_pages", device=device), device).values())
        if len(pages) != 1:
            raise ValueError(
                f"Printing this object of class {self.r_class[0]} draws {len(pages)} pages, not "
                "one. For R's plot of it, use rb.call('plot', obj, figure=True)."
            )
        return pages[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `rb.load(path, trusted=True)`, or R's own if `path` ends in .rds.

        With .png, .pdf or .svg it writes the `figure`.
        """
        if Path(path).suffix.lower() in _PICTURES:
            return self.figure().save(path)
        if Path(path).suffix.lower() == ".rds":
            return write(path, self)
        saved = SavedObject(
            value=self,
            text=self.text,
            aliases=dict(self.aliases),
            environment_lock=self.environment_lock,
        )
        return archive.save(saved, path, include_rows=True)

    def _operate(self, name: str, *operands: Any) -> Any:
        from rbridge.runtime.functions import call

        return call(name, *operands)

    def _repr_png_(self) -> bytes | None:
        if _FIGURES.isdisjoint(self.r_class) or not (len(self.payload) or self.origin):
            return None
        with brief_errors():
            return self.figure().png

    def _ipython_key_completions_(self) -> list[str]:
        return self.keys() if len(self.payload) else []

    def _ask(self, function: str, **more: Any) -> Any:
        with where_made(self):
            reply = exchange(Request(function, named_arguments({"object": self, **more})))
        emit_warnings(reply.warnings)
        return labelled_value(restore_names(with_objects(reply.value), self.aliases), self.rows)


def with_objects(node: Node) -> Node:
    """The same tree with an `RObject` for each opaque value. Attributes only go back to R."""
    if type(node) is Opaque:
        return RObject(**{field.name: getattr(node, field.name) for field in fields(node)})
    if not isinstance(node, RList):
        return node
    items = tuple(map(with_objects, node.items))
    return node if all(map(is_, items, node.items)) else RList(items, node.attributes)


class SavedObject(Record):
    value: RObject
    text: str
    aliases: dict[str, str]
    environment_lock: str

    def unpacked(self) -> RObject:
        """From a file that was not trusted, it prints and can be saved, but cannot reach R."""
        value = self.value if self._is_trusted else self._sealed["value"]
        assert isinstance(value, RObject)
        return replace(
            value, text=self.text, aliases=self.aliases, environment_lock=self.environment_lock
        )


# Pickles from 0.2, such as those of scikit-learn's estimators, name it there.
vars(nodes)["RObject"] = RObject
