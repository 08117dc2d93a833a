"""One self-contained HTML file of text, tables and figures. All text is escaped."""

import base64
import hashlib
import html
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

import pandas as pd

from rbridge.base.files import replacing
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
details img { max-height: 40rem; }
.numbers, .prose { overflow-x: auto; }
.prose th, .prose td { text-align: left; vertical-align: top; overflow-wrap: break-word; }
.lead { border-left: 0.5rem solid; background: #f6f6f6; padding: 0.8rem 1.2rem; }
.lead strong { display: block; font-size: 1.5rem; }
pre { background: #f6f6f6; padding: 0.5rem; overflow-x: auto; font-size: 13px; }
summary { cursor: pointer; padding: 0.15rem 0; overflow-wrap: anywhere; }
details details { margin-left: 1.2rem; }
h1, p, .lead { overflow-wrap: anywhere; }
input { font: inherit; box-sizing: border-box; width: 100%; padding: 0.4rem; margin-top: 1rem; }
"""
# It hides the parts that lack the words, and opens the folds around those that have them.
_SEARCH = """
const [box, count] = [document.querySelector("input"), document.querySelector("output")];
const parts = [...document.querySelectorAll(".searched")];
const folds = new Map([...document.querySelectorAll("details")].map(fold => [fold, fold.open]));
const plain = text => text.toLowerCase().replaceAll("\\u2212", "-");
box.addEventListener("input", () => {
  const wanted = plain(box.value.trim());
  folds.forEach((wasOpen, fold) => fold.open = wasOpen);
  parts.forEach(part => part.hidden = !plain(part.textContent).includes(wanted));
  const found = wanted ? parts.filter(part => !part.hidden) : [];
  for (const part of found) {
    for (let fold = part; fold; fold = fold.parentElement) if (folds.has(fold)) fold.open = true;
  }
  count.value = wanted ? `Parts that have it: ${found.length}` : "";
});
"""


class HtmlReport:
    def __init__(self, title: str) -> None:
        self._title = html.escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]
        self._style, self._script = _STYLE, ""

    def style(self, rules: str) -> Self:
        self._style += rules
        return self

    def markup(self, escaped: str) -> Self:
        """HTML in which the caller has escaped all text."""
        self._parts.append(escaped)
        return self

    def search_box(self) -> Self:
        self._script = _SEARCH
        words = "Search for a number or a word"
        box = f'<input type="search" placeholder="{words}" aria-label="{words}">'
        return self.markup(f"{box}<output></output>")

    def heading(self, text: str) -> Self:
        self._parts.append(f"<h2>{html.escape(text)}</h2>")
        return self

    def text(self, text: str) -> Self:
        self._parts.append(f"<p>{html.escape(text)}</p>")
        return self

    def table(self, table: pd.DataFrame, *, is_prose: bool = False) -> Self:
        """A table of prose has its cells at the left, and no index."""
        markup = table_html(table, index=not is_prose)
        self._parts.append(f'<div class="{"prose" if is_prose else "numbers"}">{markup}</div>')
        return self

    def figure(self, figure: "Figure", description: str) -> Self:
        """Embed the figure as a PNG, and close it."""
        from matplotlib import pyplot

        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=110, bbox_inches="tight")
        pyplot.close(figure)
        return self.image(image.getvalue(), "image/png", description)

    def image(self, content: bytes, media_type: str, description: str) -> Self:
        """Browsers run no script in an image, not even in an SVG."""
        source = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
        self._parts.append(f'<p><img src="{source}" alt="{html.escape(description)}"></p>')
        return self

    def lead(self, title: str, text: str, colour: str) -> Self:
        box = f'<div class="lead" style="border-color: {colour}">'
        self._parts.append(f"{box}<strong>{html.escape(title)}</strong>{html.escape(text)}</div>")
        return self

    def code(self, text: str) -> Self:
        self._parts.append(f"<pre>{html.escape(text)}</pre>")
        return self

    @contextmanager
    def folded(self, title: str, is_open: bool = False, is_searched: bool = True) -> Iterator[None]:
        """What is added inside shows when the title is clicked. A search takes it as a whole."""
        marks = " open" * is_open + ' class="searched"' * is_searched
        self._parts.append(f"<details{marks}><summary>{html.escape(title)}</summary>")
        yield
        self._parts.append("</details>")

    def save(self, path: str | os.PathLike[str]) -> None:
        # The browser then loads nothing, and runs no script but this one.
        digest = base64.b64encode(hashlib.sha256(self._script.encode()).digest()).decode()
        policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
        policy += f"script-src 'sha256-{digest}'"
        head = (
            f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{self._title}</title><style>{self._style}</style>"
        )
        body = "\n".join(self._parts) + f"<script>{self._script}</script>" * bool(self._script)
        page = f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>'
        with replacing(path) as partial:
            # A file's name need not be UTF-8.
            partial.write_text(page, encoding="utf-8", errors="replace", newline="")
