"""A result's summary, as text and as escaped HTML."""

import html
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

_BRIEF_ROWS = 16


def format_value(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return str(value)
    return f"{value:,}" if isinstance(value, numbers.Integral) else f"{value:.6g}"


def _format_cell(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def table_html(table: pd.DataFrame, max_rows: int | None = None, index: bool = True) -> str:
    with pd.option_context("display.max_colwidth", None):
        markup = table.to_html(
            escape=True, float_format=_format_cell, max_rows=max_rows, border=0, index=index
        )
    # Notebooks would otherwise typeset whatever lies between two dollar signs.
    return markup.replace('class="dataframe"', 'class="dataframe tex2jax_ignore mathjax_ignore"', 1)


@dataclass(frozen=True, repr=False)
class Summary:
    """What was fitted, its main figures and tables, and what to call next."""

    title: str
    facts: Mapping[str, object] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notes: Sequence[str] = ()
    next_steps: str = ""
    max_rows: int | None = None

    def brief(self) -> "Summary":
        return replace(self, max_rows=_BRIEF_ROWS)

    def facts_as_text(self) -> str:
        known = {name: value for name, value in self.facts.items() if value is not None}
        return ", ".join(f"{name} = {format_value(value)}" for name, value in known.items())

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {caption: table for caption, table in self.tables.items() if not table.empty}

    def _footer(self) -> list[str]:
        return [*self.notes, *([f"Next: {self.next_steps}"] if self.next_steps else [])]

    def __repr__(self) -> str:
        blocks = [f"{self.title}\n{self.facts_as_text()}".rstrip()]
        for caption, table in self._tables().items():
            text = table.to_string(float_format=_format_cell, max_rows=self.max_rows, max_cols=12)
            blocks.append(f"{caption}\n{text}")
        return "\n\n".join(filter(None, [*blocks, "\n".join(self._footer())]))

    def _repr_html_(self) -> str:
        parts = [
            f"<p><strong>{html.escape(self.title)}</strong><br>{html.escape(self.facts_as_text())}</p>"
        ]
        for caption, table in self._tables().items():
            parts.append(f"<p><em>{html.escape(caption)}</em></p>")
            parts.append(table_html(table, self.max_rows))
        parts.extend(f"<p><small>{html.escape(line)}</small></p>" for line in self._footer())
        return f'<div class="rbridge tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
