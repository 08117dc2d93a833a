"""Two texts. Numbers go together if the words around them do, however the lines are wrapped."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from rbridge.reproducing.comparing.cells import is_number
from rbridge.reproducing.comparing.markup import Line
from rbridge.reproducing.comparing.pairs import (
    Outcome,
    Pair,
    compare_numbers,
    is_same_text,
    skipped,
)
from rbridge.reproducing.comparing.printed import VERSION, Block, Text, Token, read_text, words_in
from rbridge.reproducing.comparing.tables import pair_tables

_MOST_PARTS_ALIGNED = 50_000
# The form in which sessionInfo() prints, from its first line to the end of its lists.
_SESSION = re.compile(
    r"^R (?:version|Under) .*\n(?:.*\n){0,40}?attached base packages:.*\n"
    r"(?:(?: *\[\d+\] .*|(?:other attached|loaded via) .*|)(?:\n|\Z))*",
    re.MULTILINE,
)
Part = Token | Block
Stretch = tuple[Sequence[Part], Sequence[Part], bool]


def without_session(lines: list[Line]) -> tuple[list[Line], int]:
    """And the count of the numbers that went with it."""
    text, n_values = "\n".join(line.text for line in lines), 0
    for found in reversed(list(_SESSION.finditer(text))):
        first = text.count("\n", 0, found.start())
        lines = lines[:first] + lines[first + found[0].rstrip("\n").count("\n") + 1 :]
        n_values += sum(map(is_number, words_in(found[0])))
    return lines, n_values


def pair_lines(authors: list[Line], ours: list[Line]) -> tuple[list[Pair], Text]:
    """The pairs, and our text, to whose tokens they refer."""
    (authors, n_values), (ours, _) = without_session(authors), without_session(ours)
    own = read_text(ours)
    if any(re.search(r"\d\.\d", token.text) for token in own.tokens):
        authors = _with_decimal_points(authors)
    theirs = read_text(authors)
    pairs = [skipped("sessionInfo()", "the description of R's session", n_values)] * bool(n_values)
    versions = [token for token in theirs.tokens if VERSION.fullmatch(token.text)]
    pairs += [skipped("versions", "version numbers", len(versions))] * bool(versions)
    left, right = (
        [part for part in side.parts if isinstance(part, Block) or not VERSION.fullmatch(part.text)]
        for side in (theirs, own)
    )
    return [*pairs, *_pair_parts(left, _in_order_of(left, right), 0)], own


def _with_decimal_points(lines: list[Line]) -> list[Line]:
    """R's OutDec may have been a comma."""
    bare = VERSION.sub("", "\n".join(line.text for line in lines))
    if re.search(r"\d\.\d", bare):
        return lines
    return [line._replace(text=re.sub(r"(?<=\d),(?=\d)", ".", line.text)) for line in lines]


def _in_order_of(theirs: list[Part], ours: list[Part]) -> list[Part]:
    """Our neighbouring lines that each have a label of their own, in the authors' order."""

    def lines(parts: list[Part]) -> list[tuple[Hashable, list[Part]]]:
        groups = groupby(parts, lambda part: part.line if isinstance(part, Token) else part)
        found = [list(group) for _, group in groups]
        shapes = [tuple(map(_shape, line)) for line in found]
        counts = Counter(shapes)
        return [
            (shape if counts[shape] == 1 and "#" in shape[1:] and shape[0] != "#" else None, line)
            for shape, line in zip(shapes, found, strict=True)
        ]

    ranks = {shape: n for n, (shape, _) in enumerate(lines(theirs)) if shape}
    ordered: list[Part] = []
    for is_known, group in groupby(lines(ours), lambda line: line[0] in ranks):
        for _, line in sorted(group, key=lambda line: ranks[line[0]]) if is_known else group:
            ordered += line
    return ordered


def _content(part: Part) -> Hashable:
    if isinstance(part, Token):
        return part.text
    return frozenset(part.table.headings), frozenset(token.text for token in part.tokens)


def _shape(part: Part) -> Hashable:
    if isinstance(part, Token):
        return "#" if part.is_value else part.text
    return frozenset(part.table.headings)


def _kind(part: Part) -> Hashable:
    return Block if isinstance(part, Block) else _shape(part)


def _pair_parts(theirs: Sequence[Part], ours: Sequence[Part], at: int) -> Iterator[Pair]:
    """`at` is our token before these, for values that we lack."""
    for left, right, is_aligned in _aligned(theirs, ours):
        if is_aligned:
            for one, other in zip(left, right, strict=True):
                yield from _pair_alike(one, other)
        elif any(isinstance(part, Block) for part in (*left, *right)):
            yield from _pair_parts(_tokens_of(left), _tokens_of(right), at)
        else:
            yield from _pair_rest(_tokens_of(left), _tokens_of(right), at)
        at = _tokens_of(right[-1:])[-1].position if right else at


def _tokens_of(parts: Sequence[Part]) -> list[Token]:
    return [one for part in parts for one in (part.tokens if isinstance(part, Block) else [part])]


def _pair_alike(one: Part, other: Part) -> list[Pair]:
    if isinstance(one, Token) and isinstance(other, Token):
        return _pair_tokens(one, other, other.position) if one.is_value else []
    assert isinstance(one, Block) and isinstance(other, Block)
    if not _have_much_in_common(one, other):
        return list(_pair_rest(one.tokens, other.tokens, other.tokens[0].position))
    by_labels = list(pair_tables(one.table, other.table, is_printed=True))
    if not _n_unequal(by_labels):
        return by_labels
    # What looked like a table may be none. Either reading keeps each number with its label.
    in_order = list(_pair_parts(one.tokens, other.tokens, other.tokens[0].position))
    return by_labels if _n_unequal(in_order) else in_order


def _have_much_in_common(one: Block, other: Block) -> bool:
    """Two tables that merely stand in the same place may be of different things."""
    headings = [set(block.table.headings) - {""} for block in (one, other)]
    tokens = [{token.text for token in block.tokens} for block in (one, other)]
    return any(2 * len(a & b) >= min(len(a), len(b)) for a, b in (headings, tokens))


def _n_unequal(pairs: list[Pair]) -> int:
    return sum(pair.outcome in (Outcome.DIFFERENT, Outcome.UNCLEAR) for pair in pairs)


def _pair_tokens(one: Token | None, other: Token | None, at: int) -> list[Pair]:
    token = one or other
    assert token is not None
    authors, ours = one and one.text, other and other.text
    label = " ".join(re.findall(r"[^\W\d][\w.-]*", token.line.text[: token.start][-40:])[-2:])
    if authors and ours and is_number(authors) and is_number(ours):
        outcome = compare_numbers(authors, ours, label)
    elif authors == ours:
        # Two that are both NA show nothing.
        return []
    else:
        outcome = Outcome.DIFFERENT
    key, at = (one is None, token.position), other.position if other else at
    where = _where(token, one is None)
    return [Pair(key, where, authors, ours, outcome, label, at=at, is_output=token.line.is_output)]


def _where(token: Token, is_ours: bool) -> str:
    near = " ".join(token.line.text[max(0, token.start - 50) : token.start + 30].split())
    return f"{'our ' * is_ours}line {token.line.number}: {near}"


def _pair_rest(theirs: list[Token], ours: list[Token], at: int) -> Iterator[Pair]:
    """For a stretch in which the two have nothing in common."""
    at = ours[0].position if ours else at
    for token in (token for token in theirs if token.is_value):
        yield from _pair_tokens(token, None, at)
    for token in (token for token in ours if token.is_value):
        # A byte of another encoding before the authors' number hides that number.
        is_hidden = any("\ufffd" in one.text for one in theirs)
        for pair in _pair_tokens(None, token, at):
            yield pair._replace(outcome=Outcome.UNCLEAR) if is_hidden else pair
    left, right = ([token for token in side if not token.is_value] for side in (theirs, ours))
    authors, own = (" ".join(token.text for token in side) for side in (left, right))
    if not is_same_text(authors.replace(" ", ""), own.replace(" ", "")):
        first = (left or right)[0]
        yield Pair(
            (not left, first.position),
            _where(first, not left),
            authors[:200] or None,
            own[:200] or None,
            Outcome.DIFFERENT if set(authors + own) == {"*"} else Outcome.UNCLEAR,
            at=right[0].position if right else at,
            is_output=first.line.is_output,
        )


def _aligned(theirs: Sequence[Part], ours: Sequence[Part]) -> Iterator[Stretch]:
    """First by what is equal, and between that with all numbers taken as alike."""

    def split(left: Sequence[Part], right: Sequence[Part], level: int) -> Iterator[Stretch]:
        if list(map(_shape, left)) == list(map(_shape, right)):
            yield left, right, True
        elif level == len(_LEVELS) or not (left and right):
            yield left, right, False
        else:
            key, least = _LEVELS[level]
            i = j = 0
            for a, b, size in equal_runs(list(map(key, left)), list(map(key, right)), least):
                yield from split(left[i:a], right[j:b], level + 1)
                yield left[a : a + size], right[b : b + size], True
                i, j = a + size, b + size

    return (stretch for stretch in split(theirs, ours, 0) if stretch[0] or stretch[1])


def _table_content(part: Part) -> Hashable:
    return _content(part) if isinstance(part, Block) else id(part)


# A shorter run of equal tokens may be chance, and a whole table is none.
_LEVELS: list[tuple[Callable[[Part], Hashable], int]] = [
    (_content, 4),
    (_table_content, 1),
    (_shape, 1),
    (_kind, 1),
]


def equal_runs(
    left: Sequence[Hashable], right: Sequence[Hashable], least: int = 1
) -> list[tuple[int, int, int]]:
    """Each run's start on both sides and its length. The last is empty, and stands at the ends."""
    n_shared = min(len(left), len(right))
    head = next((n for n in range(n_shared) if left[n] != right[n]), n_shared)
    tail = next((n for n in range(n_shared - head) if left[~n] != right[~n]), n_shared - head)
    middle = [side[head : len(side) - tail] for side in (left, right)]
    runs = [(0, 0, head)]
    # In a long text, the commonest tokens start no run, which keeps the time near linear.
    if len(set(middle[1])) * 100 > len(middle[1]) or len(middle[1]) < _MOST_PARTS_ALIGNED:
        is_long = len(middle[0]) * len(middle[1]) > 10**7
        found = SequenceMatcher(None, middle[0], middle[1], is_long).get_matching_blocks()
        runs += [(head + a, head + b, size) for a, b, size in found]
    runs.append((len(left) - tail, len(right) - tail, tail))
    return [*(run for run in runs if run[2] >= least), (len(left), len(right), 0)]
