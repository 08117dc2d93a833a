"""The article's own sentences and tables for the report, with each number marked."""

import html
import math
import re
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rbridge.reproducing.tracing.claims import DIFFERS, NOT_FOUND, POSSIBLE, TRACED
from rbridge.reproducing.tracing.holders import are_bounds
from rbridge.reproducing.tracing.passages import ARTICLE, CAPTION, COMMENT
from rbridge.results.report import HtmlReport

if TYPE_CHECKING:
    from rbridge.reproducing.results import Reproduction

# A sign and a kind of line for each status, so that none rests on colour.
_MARKS = {
    TRACED: ("✓", "#1a7f37", "2px solid", "This run computed it, and chance would not match so."),
    DIFFERS: (
        "≠",
        "#c62828",
        "4px double",
        "The rest of its group is traced, and ours is another.",
    ),
    POSSIBLE: ("?", "#8a5a00", "2px dashed", "A value matches, but chance could explain that."),
    NOT_FOUND: (
        "∅",
        "#555",
        "2px dotted",
        "No value matches. It may have been computed elsewhere.",
    ),
}
_STYLE = """
.number { font: inherit; color: inherit; background: none; border: 0; padding: 0 1px;
          cursor: pointer; white-space: nowrap; }
.number::after { font-size: 0.8em; font-weight: 700; margin-left: 1px; }
.number.differs { background: #fde7e7; font-weight: 700; }
.place { color: #555; font-size: 13px; }
.passage { margin: 0.7rem 0; overflow-wrap: anywhere; }
.passage td:first-child { text-align: left; }
.passage td { overflow-wrap: normal; }
[popover] { max-width: min(44rem, 88vw); max-height: 80vh; border: 1px solid #888; padding: 1rem;
            border-radius: 6px; box-shadow: 0 4px 24px #0005; overflow-wrap: anywhere; }
[popover] pre { white-space: pre-wrap; }
[popover] td, [popover] th { overflow-wrap: normal; }
[popover] td { white-space: nowrap; }
""" + "".join(
    f".{status.replace(' ', '-')} {{ border-bottom: {line} {colour}; }}\n"
    f".{status.replace(' ', '-')}::after {{ content: '{sign}'; color: {colour}; }}\n"
    for status, (sign, colour, line, _) in _MARKS.items()
)
_MOST_CODE, _MOST_BESIDE = 1200, 12
Row = dict[Any, Any]


def add_claims(page: HtmlReport, run: "Reproduction") -> None:
    if run.passages is None or run.computed is None or run.claims.empty:
        return
    claims = [row | {"id": n} for n, row in enumerate(run.claims.to_dict("records"))]
    by_passage = {n: list(rows) for n, rows in groupby(claims, lambda row: row["passage"])}
    passages = [
        row | {"claims": by_passage.get(n, [])}
        for n, row in enumerate(run.passages.to_dict("records"))
    ]
    page.style(_STYLE)
    if slips := [claim for claim in claims if claim["status"] == DIFFERS]:
        page.heading(f"Numbers that differ ({len(slips)})")
        for claim in slips:
            page.markup(_slip(claim, passages[claim["passage"]]))
    page.heading("The printed numbers")
    page.markup("<p>Click a number to see our value and its code.</p><ul>")
    for status, (_, _, _, meaning) in _MARKS.items():
        page.markup(f'<li><span class="number {_class(status)}">{status}</span> {meaning}</li>')
    page.markup("</ul>")
    page.text(
        f"Of decoys, which are these numbers moved by 3% to 25%, {run.decoy_rate:.1%} are traced."
    )
    for (file, kind), part in groupby(passages, lambda one: (one["file"], one["kind"])):
        listed = list(part)
        own = [claim["status"] for one in listed for claim in one["claims"]]
        title = (
            f"{'Comments in ' * (kind == COMMENT)}{file}: {own.count(TRACED)} of {len(own)} traced"
        )
        if own:
            with page.folded(title, is_open=kind == ARTICLE, is_searched=False):
                page.markup("\n".join(_blocks(listed)))
    details = _Details(run)
    page.markup("\n".join(map(details.of, claims)))


def _class(status: str) -> str:
    return status.replace(" ", "-")


def _marked(text: str, claims: list[Row], offset: int = 0) -> str:
    """`text` is the part of a passage from `offset` on."""
    pieces, at = [], 0
    for claim in claims:
        start, end = claim["start"] - offset, claim["end"] - offset
        if at <= start and end <= len(text):
            shown, status = html.escape(text[start:end]), claim["status"]
            button = f'<button class="number {_class(status)}" popovertarget="n{claim["id"]}"'
            pieces += [html.escape(text[at:start]), f'{button} title="{status}">{shown}</button>']
            at = end
    return "".join([*pieces, html.escape(text[at:])])


def _block(place: str, inner: str) -> str:
    return (
        f'<div class="passage searched"><div class="place">{html.escape(place)}</div>{inner}</div>'
    )


def _table(rows: list[Row]) -> str:
    def cells(row: Row) -> Iterator[str]:
        at = 0
        for cell in row["text"].split("\t"):
            yield f"<td>{_marked(cell, row['claims'], at)}</td>"
            at += len(cell) + 1

    body = "".join(f"<tr>{''.join(cells(row))}</tr>" for row in rows)
    return f'<div class="numbers"><table>{body}</table></div>'


def _blocks(passages: list[Row]) -> Iterator[str]:
    for table, part in groupby(passages, lambda one: one["table"]):
        listed = list(part)
        if table and any(one["claims"] for one in listed):
            yield _block(listed[0]["where"], _table(listed))
        for one in () if table else listed:
            if one["claims"] or (CAPTION.match(one["text"]) and one["text"][0] in "Tt"):
                yield _block(one["where"], _marked(one["text"], one["claims"]))


def _slip(claim: Row, passage: Row) -> str:
    start = max(0, passage["text"].find(claim["context"]))
    sentence = _marked(claim["context"], passage["claims"], start)
    place = f"{claim['script']}:{claim['line']}"
    said = f"Printed {claim['printed']}, ours {_ours(claim)}, at {place}. {claim['note']}"
    shown = _table([passage]) if passage["table"] else sentence
    return _block(
        f"{claim['file']}, {claim['where']}", f"<strong>{html.escape(said)}</strong><br>{shown}"
    )


def _ours(claim: Row) -> str:
    if math.isnan(claim["ours"]):
        return "known only by a bound"
    return f"{claim['ours']:.7g}" + f" ({claim['step']})" * bool(claim["step"])


class _Details:
    """What a click on a number shows."""

    def __init__(self, run: "Reproduction") -> None:
        assert run.computed is not None
        names = ("value", "column", "object", "row_number", "statement")
        self._computed = {name: run.computed[name].to_numpy() for name in names}
        self._are_bounds = are_bounds(run.computed)
        self._codes = run.steps["code"].to_numpy()

    def of(self, claim: Row) -> str:
        status = claim["status"]
        parts = [
            _paragraph(f"{claim['printed']}: {status}", "strong"),
            _paragraph(claim["note"] or _MARKS[status][3]),
        ]
        if claim["source"]:
            at = int(claim["computed"])
            source = ", ".join(filter(None, [claim["source"], claim["label"]]))
            code = re.sub(r"(?m)^ {9,}", " " * 8, self._codes[self._computed["statement"][at]])
            parts += [_paragraph(f"Ours is {_ours(claim)}, from {source}."), self._row_of(at)]
            parts += [
                _paragraph(f"{claim['script']}:{claim['line']}"),
                f"<pre>{html.escape(code[:_MOST_CODE])}</pre>",
            ]
        return f'<div popover id="n{claim["id"]}">{"".join(parts)}</div>'

    def _shown(self, at: int) -> str:
        value = self._computed["value"][at]
        return f"&lt;{2 * value:.5g}" if self._are_bounds[at] else f"{value:.5g}"

    def _row_of(self, at: int) -> str:
        table = self._computed
        near = range(
            max(0, at - _MOST_BESIDE // 2), min(len(table["value"]), at + _MOST_BESIDE // 2)
        )
        own = [
            n
            for n in near
            if all(table[key][n] == table[key][at] for key in ("object", "row_number"))
        ]
        headings = "".join(f"<th>{html.escape(table['column'][n])}</th>" for n in own)
        cells = "".join(
            f"<{(tag := 'th' if n == at else 'td')}>{self._shown(n)}</{tag}>" for n in own
        )
        return f'<div class="numbers"><table><tr>{headings}</tr><tr>{cells}</tr></table></div>' * (
            len(own) > 1
        )


def _paragraph(text: str, tag: str = "p") -> str:
    return f"<{tag}>{html.escape(text)}</{tag}>"
