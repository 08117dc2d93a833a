"""Text, Markdown, HTML and LaTeX. A value is a number, or one of R's words such as NA."""

import html
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from rbridge.reproducing.comparing.pairs import IS_NUMBER, NUMBER, Pair, Printing, matched

ONLY_OURS = "only ours"
_VALUE = re.compile(rf"([<>\u2264\u2265]?)({NUMBER}|NA|NaN|-?Inf|TRUE|FALSE)")
_TOKEN = re.compile(rf"(?:[<>\u2264\u2265] ?)?(?<![\w.]){NUMBER}|[^\W\d]\w*(?:\.\w+)*|\d+")
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_MARKUP = [
    r"\A---\n.*?^---$",
    r"^[ \t]*``` ?\{?\.?[rR]\b.*?^[ \t]*```",
    r"<(?P<tag>script|style)\b.*?</(?P=tag)>|<pre class=.r.>.*?</pre>|<!--.*?-->",
    r"\]\([^)\s]*\)|</?[a-zA-Z][^<>]*>",
    # R's counters of rows and columns, and the marks before its output.
    r"^[ \t]*(?:#[#>]|#&gt;|>)?[ \t]*(?:\[\d+,?\]|\[\[\d+\]\])|\[,\d+\]|^[ \t]*(?:#>|#&gt;|> )",
]
# Dates, timings, versions and machines are no results.
_OF_THE_RUN = [
    r"\b\d{4}-\d\d-\d\d\b|\b\d\d?/\d\d?/\d{4}\b|\b\d\d?:\d\d:\d\d\b|\b\d+(?:\.\d+){2,}(?:-\d+)?",
    rf"\b{_MONTH} +\d\d?(?:,| \d\d:\d\d:\d\d) \d{{4}}|\b(?:\d\d? )?{_MONTH},? \d{{4}}",
    r"\w_\d+[.-]\d[\d.-]*|user +system +elapsed *\n[^\n]*",
    r"\b(?:Platform:|Running under:|BLAS|LAPACK|LC_[A-Z]+=|Time difference of)[^\n]*",
    r"^[^\n]* (?:CRAN|RSPM) \(R [^\n]*",
]
_NOT_OUTPUT = re.compile("|".join([*_MARKUP, *_OF_THE_RUN]), re.MULTILINE | re.DOTALL)
_MOST_TOKENS_ALIGNED = 50_000


def values_in(text: str) -> list[str]:
    return [token for _, token in _tokens(text) if _VALUE.fullmatch(token)]


def _tokens(text: str) -> list[tuple[int, str]]:
    """Words and values, each with its line."""
    bare = _NOT_OUTPUT.sub(lambda found: " " + "\n" * found[0].count("\n"), text)
    bare = html.unescape(re.sub(r"\\(?=[-_.<>*\[\]])", "", bare))
    lines = re.sub(r"\$-\$|\u2212", "-", bare).split("\n")
    return [
        (n, t.replace(" ", "")) for n, line in enumerate(lines, 1) for t in _TOKEN.findall(line)
    ]


def pair_texts(authors: str, ours: str) -> Iterator[Pair]:
    """Values go together if the words around them do, however the lines are wrapped."""
    theirs, own, lines = _tokens(authors), _tokens(ours), authors.split("\n")
    for i, j in _aligned([token for _, token in theirs], [token for _, token in own]):
        sides = (None if i is None else theirs[i][1], None if j is None else own[j][1])
        one, other = (_VALUE.fullmatch(token or "") for token in sides)
        if one or other:
            line = 0 if i is None else theirs[i][0]
            where = f"line {line}: {' '.join(lines[line - 1].split())[:80]}" if line else ONLY_OURS
            agrees = one and other and one[1] == other[1]
            agrees = agrees and one and other and Printing.of([one[2]]).agree(one[2], other[2])
            # Two that are both NA show nothing.
            n = int(not agrees or bool(IS_NUMBER.search(sides[0] or "")))
            yield Pair(where, one and one[0], other and other[0], bool(agrees), n)


def _aligned(left: list[str], right: list[str]) -> Iterator[tuple[int | None, int | None]]:
    """First by equal tokens, and between those with all values taken as alike."""
    shapes = [["#" if _VALUE.fullmatch(t) else t for t in side] for side in (left, right)]
    if shapes[0] == shapes[1] or max(len(left), len(right)) > _MOST_TOKENS_ALIGNED:
        yield from matched((shapes[0], shapes[1]))
        return
    i = j = 0
    # A shorter run of equal tokens may be chance.
    for a, b, size in equal_runs(left, right, least=4):
        k = m = 0
        for c, d, length in equal_runs(shapes[0][i:a], shapes[1][j:b]):
            yield from ((i + one, None) for one in range(k, c))
            yield from ((None, j + one) for one in range(m, d))
            yield from ((i + c + one, j + d + one) for one in range(length))
            k, m = c + length, d + length
        yield from ((a + one, b + one) for one in range(size))
        i, j = a + size, b + size


def equal_runs(left: list[str], right: list[str], least: int = 1) -> list[tuple[int, int, int]]:
    """Each run's start on both sides and its length. The last is empty, and stands at the ends."""
    matcher = SequenceMatcher(None, left, right, autojunk=len(left) * len(right) > 10**7)
    return [(a, b, size) for a, b, size in matcher.get_matching_blocks() if not 0 < size < least]
