"""One self-contained HTML file of text, tables and figures. All text is escaped."""

import base64
import html
import io
import os
from typing import TYPE_CHECKING, Self

import pandas as pd

from rbridge.files import replacing
from rbridge.results.summary import table_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem; }
table { border-collapse: collapse; margin: 0.5rem 0 1.5rem; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2rem 0.7rem; text-align: right; border-bottom: 1px solid #ddd; }
tbody th { text-align: left; font-weight: 500; vertical-align: top; }
img { max-width: 100%; }
"""


class HtmlReport:
    def __init__(self, title: str) -> None:
        self._title = html.escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]

    def heading(self, text: str) -> Self:
        self._parts.append(f"<h2>{html.escape(text)}</h2>")
        return self

    def text(self, text: str) -> Self:
        self._parts.append(f"<p>{html.escape(text)}</p>")
        return self

    def table(self, table: pd.DataFrame) -> Self:
        self._parts.append(table_html(table))
        return self

    def figure(self, figure: "Figure", description: str) -> Self:
        """Embed the figure as a PNG, and close it."""
        from matplotlib import pyplot

        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=110, bbox_inches="tight")
        pyplot.close(figure)
        source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
        self._parts.append(f'<p><img src="{source}" alt="{html.escape(description)}"></p>')
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        head = f'<meta charset="utf-8"><title>{self._title}</title><style>{_STYLE}</style>'
        body = "\n".join(self._parts)
        page = f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>'
        with replacing(path) as partial:
            partial.write_text(page, encoding="utf-8")
