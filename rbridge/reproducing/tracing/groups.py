"""The numbers of a text's results, kept together as they were printed together."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rbridge.reproducing.tracing.numbers import Printed, numbers_in
from rbridge.reproducing.tracing.passages import ARTICLE, COMMENT, Passage
from rbridge.reproducing.tracing.roles import Role, names_ratio, names_several, role_of, stems_of

_SENTENCE_END = re.compile(r"(?<!\bvs)(?<!\bal)(?<!\b[A-Za-z])[.?!][)\"\u201d]? +(?=[A-Z(])")
# A heading may have run into the paragraph before it.
_SECTION = re.compile(r"(?:^|(?<=[a-z)]{2}\. ))([1-9]\.\d\d?)\.? [A-Z][a-z]{2}")
_ONE_TO_A_GROUP = {Role.P, Role.ERROR, Role.DEVIATION, Role.STATISTIC}
_SPREADS = {Role.ERROR, Role.DEVIATION, Role.LIMIT}
_ATTACHED = {Role.P, *_SPREADS}
_BRACKETED = re.compile(r"[(\[].*[)\]]\W*")
# Such as that of an address or a grant.
_IS_CODE = re.compile(r"0\d+|\d{6,}")
_ADDRESS = re.compile(r"\b(Universi\w+|Depart\w+|Institut\w*|Street|Avenue|Road)\b")
_OUT_OF = re.compile(r" ?/ ?| (out )?of (the |all )?")
# What ties a count to its share, or one end of a range to the other.
_TIE = re.compile(r" ?[(\[±] ?| to ")
_WITH_SHARE = re.compile(r"(?:/\d+)? ?\(\d+(?:[.·]\d+| ?%)")
_GROUP_SIZE = re.compile(r"[(\[]?\b[Nn] ?= ?[\d, ]+[)\]]?")
_WORDS_AFTER = re.compile(r"[^.;,()\d]{0,30}")
_KEY_TO_STARS = re.compile(r"[*\u2217†+.] ?[pP] ?<")
_N_WORDS, _N_CLOSE_WORDS, _BEFORE_THE_SENTENCE = 12, 4, 150
# A longer column is taken in parts, so that time grows only with its length.
_ROWS_OF_A_COLUMN = 60


def printed_numbers(passages: Sequence[Passage]) -> list[Printed]:
    """In reading order, but that an error which stands below its estimate follows it at once."""
    found: list[Printed] = []
    groups, columns = itertools.count(1), itertools.count(1)
    for _, in_file in itertools.groupby(enumerate(passages), lambda one: one[1].file):
        listed = list(in_file)
        text = " ".join(passage.text for _, passage in listed)
        has_commas = len(re.findall(r"(?<![\d,.])0,\d", text)) > len(re.findall(r"\d?\.\d", text))
        for table, part in itertools.groupby(listed, lambda one: one[1].table):
            if table:
                grouped = list(_Table(list(part), has_commas, columns).groups())
            else:
                grouped = [g for n, passage in part for g in _of_prose(n, passage, has_commas)]
            for group, number in zip(filter(None, grouped), groups, strict=False):
                for one in group:
                    one.table = table
                    one.group, one.is_verbatim = number, listed[0][1].kind == COMMENT
                found += group
    return found


def sentence_around(text: str, number: Printed) -> tuple[int, int]:
    start = max(0, number.start - 400)
    starts = [found.end() for found in _SENTENCE_END.finditer(text, start, number.start + 1)]
    end = _SENTENCE_END.search(text, number.end, number.end + 400)
    return max(starts, default=start), end.start() + 1 if end else min(len(text), number.end + 400)


def _is_year(number: Printed, text: str) -> bool:
    is_count = number.role in (Role.COUNT, Role.DF, Role.LIMIT) or (
        _WITH_SHARE.match(text, number.end) is not None
    )
    is_count |= "±" in text[max(0, number.start - 2) : number.end + 2]
    return bool(re.fullmatch(r"(1[89]|20)\d\d", number.text)) and not is_count


def _of_prose(n: int, passage: Passage, has_commas: bool) -> Iterator[list[Printed]]:
    text, groups = passage.text, list[list[Printed]]()
    sections = {found.start(1) for found in _SECTION.finditer(text)}
    for number in numbers_in(text, has_commas):
        number.passage = n
        if _is_year(number, text) or number.start in sections:
            continue
        if not (groups and _goes_with(groups[-1], number, text)):
            groups.append([])
        groups[-1].append(number)
    _note_close_words([number for group in groups for number in group], text)
    end = 0
    for group in groups:
        start, last = sentence_around(text, group[0])
        before = text[start : group[0].start].split()[-_N_WORDS:]
        after = _WORDS_AFTER.match(text, group[-1].end)
        within = text[group[0].end : group[-1].start]
        about = stems_of(" ".join([*before, within, after[0] if after else ""]))
        is_ratio = names_ratio(text[max(start, end) : group[-1].end])
        topic = stems_of(text[max(0, start - _BEFORE_THE_SENTENCE) : last])
        for number in group:
            number.topic = topic
            number.stems, number.is_ratio = about | stems_of(number.symbol), is_ratio
            number.stems |= stems_of("percent" * number.is_percent)
        end = group[-1].end
        yield _results_among(group, passage, text)


def _note_close_words(numbers: list[Printed], text: str) -> None:
    ends = [0, *(number.end for number in numbers)]
    starts = [*(number.start for number in numbers), len(text)]
    gaps = [text[end:start] for end, start in zip(ends, starts, strict=True)]
    for number, (before, after) in zip(numbers, itertools.pairwise(gaps), strict=True):
        following = re.split(r"[.;,]", after, maxsplit=1)[0].split()[: _N_CLOSE_WORDS + 1]
        number.close_stems = stems_of(" ".join(before.split()[-_N_CLOSE_WORDS:] + following))


def _goes_with(group: list[Printed], number: Printed, text: str) -> bool:
    last, roles = group[-1], {one.role for one in group}
    gap = text[last.end : number.start]
    is_repeated = (
        (number.role in _ONE_TO_A_GROUP and number.role in roles)
        or (number.role is Role.DF and not roles.isdisjoint([Role.P, Role.DEVIATION]))
        or (number.role is Role.DF and Role.STATISTIC in roles and gap.endswith("("))
        or (number.role is Role.ESTIMATE and any(one.symbol == number.symbol for one in group))
        or (number.role is Role.ESTIMATE and last.role in _SPREADS and len(group) > 1)
    )
    if is_repeated or _SENTENCE_END.search(gap):
        return False
    if _OUT_OF.fullmatch(gap):
        return True
    n_words = len(re.findall(r"[^\W\d]{2,}", gap))
    return n_words <= (8 if number.role in _ATTACHED else 3 if number.role else 1)


def _results_among(group: list[Printed], passage: Passage, text: str) -> list[Printed]:
    """A small whole number without a label counts something, and a lone bound is a threshold."""
    has_fraction = any(not number.is_whole for number in group)
    is_address = _ADDRESS.search(text, max(0, group[0].start - 100), group[0].end + 30)
    least = 10 if passage.kind == ARTICLE else 100
    tied = {
        one
        for pair in itertools.pairwise(group)
        if (tie := _TIE.fullmatch(text, pair[0].end, pair[1].start))
        and ("±" in tie[0] or not all(one.is_whole for one in pair))
        for one in pair
    }
    has_fraction |= any(number.role is Role.LIMIT for number in group)
    group = [
        number
        for number in group
        if not number.is_whole
        or number in tied
        or (abs(number.value) >= least and not is_address and not _IS_CODE.fullmatch(number.text))
        or (len(group) > 1 and _OUT_OF.match(text, number.end))
        or (number.role and (has_fraction or "=" in text[max(0, number.start - 2) : number.start]))
    ]
    # Such as the 65 of "age < 65", which defines a group.
    group = [one for one in group if one.role or not (one.relation and one.is_whole)]
    is_test = any(number.role is Role.P for number in group) and len(group) > 1
    for number in group:
        number.is_aside = passage.is_aside and not is_test
    return [] if all(one.is_bound for one in group) else group


def _halves(heading: str) -> list[str]:
    """What it says of a cell's first number, and of those in brackets."""
    return [*re.split(r"[(\[±]", heading, maxsplit=1), ""][:2]


class _Table:
    def __init__(
        self, rows: list[tuple[int, Passage]], has_commas: bool, columns: Iterator[int]
    ) -> None:
        self._rows, self._has_commas, self._counter = rows, has_commas, columns
        self._headings: dict[int, str] = {}
        # Among other large numbers, 1867 is no year.
        self._of_counts = {
            k
            for _, passage in rows
            for k, cell in enumerate(passage.text.split("\t"))
            if re.fullmatch(r"(?!(?:1[89]|20)\d\d)\d{3,}", cell)
        }
        self._columns: dict[tuple[int, int, bool, int], int] = {}

    def groups(self) -> Iterator[list[Printed]]:
        above: dict[int, list[Printed]] = {}
        label, has_begun, bare = "", False, set[int]()
        for n, passage in self._rows:
            if "Signif. codes" in passage.text:
                continue
            cells = passage.text.split("\t")
            starts = itertools.accumulate((len(cell) + 1 for cell in cells), initial=0)
            numbers = {
                k: [replace(one, start=one.start + at, end=one.end + at, passage=n) for one in own]
                for k, (cell, at) in enumerate(zip(cells, starts, strict=False))
                if (own := self._in_cell(cell, k, role_of(cells[0]) is Role.COUNT))
            }
            if not has_begun and self._is_heading(numbers, n):
                for k, cell in enumerate(cells):
                    heading = f"{self._headings.get(k, '')} {_GROUP_SIZE.sub('', cell)}"
                    self._headings[k] = heading.strip()
                continue
            has_begun = True
            words = " ".join(cell for k, cell in enumerate(cells) if k not in numbers).strip()
            is_below = bool(numbers) and all(
                _BRACKETED.fullmatch(cells[k]) and k in bare for k in numbers
            )
            # A long label runs on beside the errors, but a row of its own may be all in brackets.
            bare = {k for k in numbers if not _BRACKETED.fullmatch(cells[k])} | (
                bare if is_below else set()
            )
            if not is_below:
                yield [one for own in above.values() for one in own]
                above, label = {}, words
            for k, own in numbers.items():
                self._label(own, k, label, cells[k], is_below)
                above.setdefault(k, []).extend(own)
        yield [one for own in above.values() for one in own]

    def _in_cell(self, cell: str, k: int, is_count: bool) -> list[Printed]:
        """None, if the cell is a label such as "Age 18-25"."""
        numbers = numbers_in(cell, self._has_commas)
        if (
            numbers
            and all(one.relation and one.role is Role.P for one in numbers)
            and _KEY_TO_STARS.search(cell)
        ):
            return []
        n_fractions = sum(not one.is_whole and not one.is_percent for one in numbers)
        if n_fractions > 2:
            # The cells of a row have run together.
            return numbers
        if n_fractions and (k or len(cell) < 12):
            is_label = len(re.findall(r"[^\W\d]{4,}", cell)) > 1 and not any(
                n.role for n in numbers
            )
            return [] if is_label else [one for one in numbers if not _is_year(one, cell)]
        is_plain = k and not re.search(r"[^\W\d]{3,}|^\d+[A-Z]$", cell)
        is_count |= k in self._of_counts
        are_years = not is_count and all(_is_year(one, cell) for one in numbers)
        return numbers if is_plain and not are_years else []

    def _is_heading(self, numbers: dict[int, list[Printed]], n: int) -> bool:
        """It may number the models, or give the size of each group."""
        own = [one for listed in numbers.values() for one in listed]
        are_numbered = [one.value for one in own] == list(range(1, len(own) + 1))
        are_levels = all(one.is_percent or one.role is Role.COUNT for one in own)
        return are_numbered or (n == self._rows[0][0] and are_levels)

    def _label(self, own: list[Printed], k: int, label: str, cell: str, is_below: bool) -> None:
        heading = self._headings.get(k, "")
        outer, inner = _halves(heading)
        if len(own) > 1 and not inner:
            # Each row may say what its cells hold, as in "Age, mean (SD)".
            said, inner = _halves(label)
            outer += f" {said.rpartition(',')[2]}" * bool(inner)
        is_bare = not re.search(r"[(\[±]", cell[1:])
        is_pair = len(own) == 2 and is_bare
        for place, number in enumerate(own):
            is_inner = is_below or (place > 0 and not is_pair)
            # "Pr(>|t|)" and "F(1, 20)" head single numbers.
            symbol = inner if is_inner else outer if len(own) > 1 or role_of(outer) else heading
            role = role_of(symbol) or role_of(label if len(label) < 16 and not is_inner else "")
            if is_pair and (is_below or cell[0] in "(["):
                role = Role.LIMIT
            elif role is Role.LIMIT and len(own) == 3 and not place:
                role = Role.ESTIMATE
            elif role is not Role.LIMIT and len(own) == len(cell.split()) > 1 and is_bare:
                # Narrow columns have run together, and so have their headings.
                role = Role.UNKNOWN
            elif len(own) == 1 and names_several(symbol):
                role = Role.UNKNOWN
            role = Role.UNKNOWN if number.is_percent and role is Role.STATISTIC else role
            number.role, number.symbol = number.role or role, number.symbol or symbol.strip()
            number.stems = stems_of(label) | stems_of(heading)
            number.close_stems = stems_of(heading)
            number.topic = stems_of(" ".join(self._headings.values()))
            number.label, number.cell, number.place = label, k, 2 * place + is_below
            about = symbol + label * (not inner or len(own) == 1) * (role is not Role.P)
            number.is_percent |= "%" in re.sub(r"9\d ?%|\.5 ?%", "", about)
            number.is_ratio = names_ratio(" ".join(self._headings.values()))
            key = (k, place, is_below, (number.passage - self._rows[0][0]) // _ROWS_OF_A_COLUMN)
            number.column = self._columns.get(key) or next(self._counter)
            self._columns[key] = number.column
