"""The numbers in a piece of text, each with its precision and the label before it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from rbridge.reproducing.comparing.pairs import digits_of, last_place
from rbridge.reproducing.tracing.roles import Role, role_of

# A number with so many digits was never rounded, and an optimiser settles only the first few.
_UNROUNDED, _SETTLED = 10, 6
_DASHES = "-\u2212\u2010\u2011\u2012\u2013\u2014"
_LOWERING = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺" + _DASHES, "0123456789-+" + "-" * len(_DASHES))
_POWER = rf"(?:[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]{{1,3}}|(?:\^ ?[{_DASHES}+]?|[{_DASHES}] ?)\d{{1,3}})"
_NUMBER = re.compile(
    r"(?<![^\W_⁰¹²³⁴⁵⁶⁷⁸⁹])(?<![\d.]\.)(?<![A-Za-z]\.(?=\d))"
    r"(?P<digits>[1-9]\d{0,2}(?:[,\u2009\u202f]\d{3}(?!\d)){1,7}(?:[.·]\d{1,60})?"
    r"|\d{1,24}(?:[.·]\d{1,60})?|\.\d{1,60})"
    rf"(?:[eE](?P<e>[{_DASHES}+]?\d{{1,3}}|⁻[⁰¹²³⁴⁵⁶⁷⁸⁹]{{1,3}})(?!\d)|"
    rf"\s?[\u00d7x*·\u22c5]\s?10(?P<power>{_POWER})"
    r"|(?<=\b10)(?P<bare>⁻[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3}))?"
    r"(?![.·]?\d)(?P<percent>\s?(?:%|per ?cent\b))?"
)
_PARTS = r"fig(?:ure|\.)?|table|tab\.|section|eq(?:uation|\.)?|appendix|version"
_NAMED = r"model|study|experiment|page|pp?\.|hypothesis|chapter|step|wave|trial|block|item|day|week"
_LEVEL = r"(?:0?\.(?:05|0?01|10?)|(?:5|10?) ?(?:%|per ?cent))"
_NO_RESULTS = re.compile(
    r"(?i)(?:https?://|www\.|doi:? ?)\S+|Signif\. codes:[^a-z]*|"
    r"(?<![\d*\u2217)])[*\u2217]+ ?p ?< ?0?\.\d+|"
    r"\b10\.\d{4,5}/\S+|(?<!\S)[^\s@]++@\S+|"
    r"\b(?:19|20)\d\d[-\u2013]\d\d\b(?![-.,]\d)|"
    r"\b\d{4}(?:-\d\d+){2,}|\b\d+(?::\d\d){1,2}\b|"
    r"(?<=[a-z]{2})[/*]\d+\b(?![.,]\d)|~ ?[01]\b(?![.,]\d)|"
    rf"(?<![\d.]){_LEVEL}(?=(?:,? (?:(?:or|and) )?{_LEVEL})* (?:significance |alpha )?levels?\b)|"
    r"\b(?:\u03b1|alpha)(?: level)? ?(?:=|of) ?(?:0?\.0[15]\b|5 ?%)|"
    rf"\b(?:(?:{_PARTS})s?\.? ?(?:SI? ?|A)?\d+(?:\.\d+)*|(?:{_NAMED})s? ?\d++(?![.,]\d| ?%))[a-z]?"
    r"(?:(?:,? and |, | to |[-\u2013])\d\d?+[a-z]?(?![.,]?\d| ?%))*|"
    # An exponent, and a page in a table of contents.
    r"(?<=[a-z]\^)\d|(?<=\. \. \. \. )\d+\b(?![.,]\d)|(?<=\.{6}) ?\d+\b(?![.,]\d)|"
    r"(?<=[^\d=] )\[\d{1,3}(?:[,\u2013-] ?\d{1,3})*\](?=[ .,;:]|$)|(?<=[a-z.,])\[[\d, \u2013-]+\]|"
    r"(?<=[a-z])(?<!\de)-\d+\b(?![.,]\d)|"
    r"\b\d+(?:st|nd|rd|th|d|(?-i:Q))\b|\b\d ?[x\u00d7] ?\d\b(?![.\d])|\b\d+\.\d+\.\d[\d.-]*|"
    r"\b(?:[89]\d)(?:\.\d)? ?(?:%|per ?cent)"
    r"(?=[ -]*(?:CI|C\.I|CrI|CL|PI|HDI|HPD|conf|cred|pred|uncert|boot|interval))|"
    r"(?<=CI)[ (]*9\d ?%"
)
_DEGREES = re.compile(
    r"(?<![A-Za-z])(?P<test>rs|[FtrQHU]|χ ?[2²]?|X2|[^\sRr\d]²|[Cc]hi-?squared?|Q[A-Za-z]{1,8}) ?"
    r"(?:[(\[] ?(?:df ?= ?)?(?P<df>\d[\d.]*(?: ?[,;] ?(?:[Nn] ?= ?)?\d[\d.,]*)?) ?[)\]]|"
    r"(?P<low>[₀-₉][₀-₉.]*(?:, ?[₀-₉.]+)?|"
    # An index that has lost its lowering is told from a name, such as F1, by the p-value after it.
    r"(?<=[Ft ])\d[\d.]*(?:, ?\d[\d.]*)?(?= ?= ?\S+ [Pp] ?[=<>])))(?= ?[=<>])"
)
_LABEL = re.compile(r"(?P<label>[^,;:(\[=<>≤≥]*?(?:\([^()]*\))?) ?(?P<sign>[=:≈]|[<>]=?|[≤≥]|) ?$")
_SAYS_LIMITS = re.compile(
    r"\b(?:CIs?|CrI|CL|PI|HDI|HPD|IQR|interval|limits)\b[\w%)\]]*\W*(?:of|from)?\W*$"
)
_JOINS_LIMITS = re.compile(rf"(?P<unit>.{{0,12}}?) ?(?:to|and|[{_DASHES},;]|) ?")
_JOINS_A_LIST = re.compile(r"(?:,|,? (?:and|or|&|vs\.?|versus)) [<>]? ?")
_BEFORE_A_RANGE = re.compile(r"(?: per \w+)?(?:[,;] | ?[(\[])")
_BEFORE_LIMITS = re.compile(r"[^.=]{0,50}=? ?")
_BEFORE_DEGREES = re.compile(r"(?: and \d+)? (?:DF|df|degrees? of freedom)\b(?! ?[=:])")
_UNIT = re.compile(
    r"[ -]?(?:[°º∘]|(?:oC?|degree|(?:milli)?sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day|week|month|year|"
    r"[kcmμµ]?[mgLsh]|ml|pp[mb]|k?Hz)s?\b)"
)
_SIGN = re.compile(rf"(?<![{_DASHES}])[{_DASHES}]( ?)[$£€]?$")
_WORDS_BEFORE_MINUS = re.compile(r"(?:^|[=<>≤≥≈:;,(\[\t]|\b(?:to|from|of|was|were|is|and|by)) ?$")


@dataclass(eq=False, slots=True)
class Printed:
    """One number. `unit` is what its last digit is worth, and a bound has a `relation`.

    `symbol` is its own label, and `stems` are those of the words that say what it is about.
    `close_stems` are those of the very nearest, and `topic` those of its sentence or headings.
    """

    text: str
    value: float
    unit: float
    start: int
    end: int
    relation: str = ""
    is_percent: bool = False
    symbol: str = ""
    role: Role = Role.UNKNOWN
    stems: frozenset[str] = field(default_factory=frozenset)
    close_stems: frozenset[str] = field(default_factory=frozenset)
    topic: frozenset[str] = field(default_factory=frozenset)
    is_ratio: bool = False
    # R printed it, so nobody changed its sign or cut off its digits.
    is_verbatim: bool = False
    # A dash stands apart before it, as in an equation, and may be a minus.
    follows_dash: bool = False
    # One such as hours or degrees follows it, as it does the levels of a design.
    has_unit: bool = False
    passage: int = 0
    group: int = 0
    table: int = 0
    # It stands outside the results, and is a claim only if the run bears on it.
    is_aside: bool = False
    # In a table, the same for the numbers at one place in the cells of a column.
    column: int = 0
    # Its row's label, the number of its cell in that row, and its place in the cell.
    label: str = ""
    cell: int = 0
    place: int = 0

    @property
    def is_bound(self) -> bool:
        """Zero is one too: it only says that a value is small."""
        return bool(self.relation) or not self.value

    @property
    def is_whole(self) -> bool:
        return self.unit == 1 and not self.is_percent


def numbers_in(text: str, has_decimal_commas: bool = False) -> list[Printed]:
    """Without those that name something, such as a table, a reference or a version."""
    if has_decimal_commas:
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    # No thousands follow a lone zero.
    text = re.sub(r"(?<=[ =]0),(?=\d{3}\b)", ".", text)
    tests = list(_DEGREES.finditer(text))
    bare = _blanked(_NO_RESULTS, _DEGREES.sub(lambda one: one["test"].ljust(len(one[0])), text))
    found = [number for test in tests for number in _degrees_of(test)]
    before: Printed | None = None
    for match in _NUMBER.finditer(bare):
        gap_start = max(before.end if before else 0, match.start() - 80)
        number = _number(match, text, bare[gap_start : match.start()], before)
        found.append(before := number)
    found.sort(key=lambda number: number.start)
    _mark_limits(found, bare)
    _mark_lists(found, bare)
    for number, following in pairwise(found):
        if any(test.start() < number.start < test.end() < following.start for test in tests):
            following.role = following.role or Role.STATISTIC
        if "±" in number.symbol and bare[number.end : following.start].strip() == "±":
            number.role, following.role = map(role_of, number.symbol.split("±", 1))
    return found


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: " " * len(found[0]), text)


def _degrees_of(test: re.Match[str]) -> Iterator[Printed]:
    part = "df" if test["df"] else "low"
    listed = test[part].translate(str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789"))
    # F has two, and χ² may have N in its index. The comma of t(1,204) marks thousands.
    has_two = test["test"] == "F" or (part == "low" and test["test"][0] in "χX")
    pattern = r"\d+(?:\.\d+)?" if has_two else r"\d+(?:,\d{3})*(?:\.\d+)?"
    for one in re.finditer(pattern, listed):
        start, value = test.start(part) + one.start(), float(one[0].replace(",", ""))
        symbol = "N" if "=" in listed[: one.start()] else "df"
        unit, end = last_place(one[0]), start + len(one[0])
        yield Printed(one[0], value, unit, start, end, symbol=symbol, role=role_of(symbol))


def _number(match: re.Match[str], text: str, gap: str, before: Printed | None) -> Printed:
    digits = re.sub("[,\u2009\u202f]", "", match["digits"]).replace("·", ".")
    if power := match["e"] or match["power"] or match["bare"]:
        exponent = power.translate(_LOWERING).replace("^", "").replace(" ", "")
        digits = f"{'1' if match['bare'] else digits}e{max(-250, min(int(exponent), 250))}"
    start, value = match.start(), float(digits)
    if (sign := _SIGN.search(gap)) and _is_minus(gap[: sign.start()], bool(sign[1]), before):
        start, value, gap = start - len(sign[0]), -value, gap[: sign.start()]
    label = _LABEL.search(re.sub("= ?(?=[<>])", "", " ".join(gap.split())).rstrip("+$£€"))
    assert label is not None
    words = label["label"].split()
    # A letter such as "a" or "p" is a symbol only before a sign.
    symbol = " ".join(words[-2:] if label["sign"] else [w for w in words[-3:] if len(w) > 1])
    role = role_of(words[-1]) if words and label["sign"] else Role.UNKNOWN
    role = role or role_of(re.sub(r"\bor\b", "", symbol))
    role = Role.DF if _BEFORE_DEGREES.match(text, match.end()) else role
    relation = {"<=": "≤", ">=": "≥"}.get(label["sign"], label["sign"].strip("=:≈"))
    shown = relation + text[start : match.end()].replace(" ", "")
    unit, is_percent = last_place(digits), bool(match["percent"])
    if unit < 1 and len(digits_of(digits)) >= _UNROUNDED:
        unit = min(0.1, 10.0 ** (math.floor(math.log10(abs(value))) + 1 - _SETTLED))
    role = Role.UNKNOWN if is_percent and role in (Role.STATISTIC, Role.DF, Role.COUNT) else role
    number = Printed(shown, value, unit, start, match.end(), relation, is_percent, symbol, role)
    number.has_unit = _UNIT.match(text, match.end()) is not None
    number.follows_dash = sign is not None and bool(sign[1]) and value > 0
    return number


def _is_minus(gap: str, is_spaced: bool, before: Printed | None) -> bool:
    """A dash between two numbers makes a range, unless it is apart from the first alone."""
    if before is not None and not gap.strip():
        return bool(gap) and not is_spaced
    if is_spaced:
        return bool(_WORDS_BEFORE_MINUS.search(gap) or re.search(rf"[{_DASHES}] $", gap))
    return not gap[-1:].isalnum()


def _mark_limits(numbers: list[Printed], text: str) -> None:
    for n, (low, high) in enumerate(pairwise(numbers)):
        joint = _JOINS_LIMITS.fullmatch(text, low.end, high.start)
        if not joint or not text.startswith(joint["unit"], high.end) or low.role is Role.DF:
            continue
        gap = text[numbers[n - 1].end if n else 0 : low.start]
        is_bracketed = n and gap.strip() in ("(", "[") and text[high.end : high.end + 1] in ")]"
        is_second = n and numbers[n - 1].role is Role.LIMIT and not gap.strip(" ,;-")
        is_around = n and _lie_around(numbers[n - 1], low, high, text)
        if (is_bracketed or is_around or _SAYS_LIMITS.search(gap[-60:])) and not is_second:
            low.role = high.role = Role.LIMIT
            low.symbol = high.symbol = "limit"
            low.is_percent |= high.is_percent
            _settle_dash(low, high, text)
            # After "The effects, with 95% CIs, are", the first looks like a limit itself.
            is_centre = is_bracketed and numbers[n - 1].role is Role.LIMIT
            is_centre = is_centre and numbers[n - 1].symbol != "limit"
            if is_centre or (n and not numbers[n - 1].role and _BEFORE_LIMITS.fullmatch(gap)):
                numbers[n - 1].role = Role.ESTIMATE


def _settle_dash(low: Printed, high: Printed, text: str) -> None:
    """One dash between two limits may join them, as in "14.2 -19.1", or serve as a minus too."""
    between = text[low.end : high.start].strip()
    if not between and high.value < min(0, low.value) and low.value < -high.value:
        high.value, high.text = -high.value, high.text[1:]
        high.start, high.follows_dash = high.start + 1, True
    high.follows_dash |= low.value < 0 and len(between) == 1 and between in _DASHES


def _lie_around(centre: Printed, low: Printed, high: Printed, text: str) -> bool:
    """As in "HR 1.08, 1.04-1.11", where no word calls them limits."""
    is_range = text[low.end : high.start].strip(" %") in (*_DASHES, "to")
    follows = _BEFORE_A_RANGE.fullmatch(text, centre.end, low.start)
    return bool(is_range and follows) and low.value < centre.value < high.value and not low.is_whole


def _mark_lists(numbers: list[Printed], text: str) -> None:
    """One label may serve several, as in "ps = .04, .21 and .003"."""
    for first, second in pairwise(numbers):
        is_alike = (first.is_whole, first.is_percent) == (second.is_whole, second.is_percent)
        may_serve = first.role not in (Role.UNKNOWN, Role.LIMIT, Role.DF) and not second.role
        if is_alike and may_serve and _JOINS_A_LIST.fullmatch(text, first.end, second.start):
            second.role, second.symbol = first.role, first.symbol
