"""The paragraphs and table rows of a text, and those of them that report results."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

ARTICLE, COMMENT, TABLE = "article", "comment", "saved table"
CAPTION = re.compile(
    r"(?i)((?:supplement\w+ |appendix |web |extended data )?e?(?:table|fig(?:ure|\.)?) ?"
    r"[A-Z]{0,2} ?[\dIVX]+(?:\.\d+)?[a-z]?)(?:$|[.:|]| [-\u2013\u2014|]|(?-i: [A-Z]))"
)
_HEADINGS = {
    "abstract": r"abstract|summary",
    "results": r"(?:(?:main|empirical|experimental|simulation|numerical|estimation) )?"
    r"(?:results?|findings)(?: (?:and|&) \w+)?|\w+ (?:and|&) results",
    "appendix": r"appendi(?:x|ces)(?: \w{1,3})?|(?:online )?supplement\w*(?: \w+)?",
    "before": r"introduction|background|(?:\w+ (?:and|&) )?method(?:s|ology)?(?: and materials)?",
    "after": r"(?:general )?discussion(?: and \w+)?|conclusions?|acknowledge?ments?",
    "references": r"references?(?: cited)?|bibliography|(?:literature|works) cited",
}
_HEADING = re.compile(
    r"(?i)(?:[\dIVX]{1,3}(?:\.\d+)*\.? ?\|? ?)?(?:"
    + "|".join(f"(?P<{name}>{words})" for name, words in _HEADINGS.items())
    + ")[.:]?"
)
_ROW = re.compile(r"\t\W*\d*\.\d+\W*(\t|$)")
_MOST_OF_ABSTRACT = 3500
_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁻⁺˙", "₀₁₂₃₄₅₆₇₈₉"
_RAISING = str.maketrans("0123456789-\u2212\u2013+.", _RAISED)
_LOWERING = str.maketrans("0123456789", _LOWERED)
# The digits of an exponent or a footnote must not join the number before them.
_TO_NORMALISE = re.compile(f"[^\\x00-\\x7f{_RAISED}{_LOWERED}\u2009\u202f]+")
_UNSEEN = re.compile("\x1b\\[[\\d;]*m|[\u00ad\u200b-\u200f\u2060-\u2064\ufeff\x00-\x08\x0e-\x1f]")


@dataclass(frozen=True)
class Passage:
    """A paragraph, or a row of the table with the number `table`, whose cells have tabs between."""

    file: str
    where: str
    text: str
    table: int = 0
    kind: str = ARTICLE
    # It lies outside the abstract and the results.
    is_aside: bool = False


def raised(text: str) -> str:
    return text.translate(_RAISING)


def lowered(text: str) -> str:
    return text.translate(_LOWERING)


def tidy(text: str) -> str:
    """With one form of each letter, and one space between words."""
    text = _TO_NORMALISE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    cells = _UNSEEN.sub("", text).split("\t")
    return "\t".join(re.sub(r"[^\S\u2009\u202f]+", " ", cell).strip() for cell in cells)


def is_heading(text: str) -> bool:
    return len(text) < 50 and _HEADING.fullmatch(text.replace("\t", " ").strip()) is not None


def as_passages(file: str, parts: Iterable[tuple[str, str]], kind: str = ARTICLE) -> list[Passage]:
    """From each part's place and text. Rows that follow one another make a table."""
    passages, n_tables, was_row = [], 0, False
    for where, given in parts:
        text = tidy(given)
        is_row = "\t" in text and not is_heading(text)
        n_tables += is_row and not was_row
        was_row = is_row
        if text.strip():
            passages.append(Passage(file, where, text, n_tables * is_row, kind))
    return passages


def with_sections(passages: Sequence[Passage]) -> list[Passage]:
    """Without the references, and with each passage's section or table in its place."""
    headings = [heading_of(passage) for passage in passages]
    has_results = _has_results(passages, headings)
    section, title, caption, n_letters, kept = "", "", "", 0, []
    is_front = "abstract" in headings[: max(30, len(headings) // 4)]
    with_fractions = {passage.table for passage in passages if _ROW.search(passage.text)}
    for passage, heading in zip(passages, headings, strict=True):
        if heading:
            section, is_front = heading, is_front and heading != "abstract"
            title = re.sub(r"^[\d.| \t]+|[.:]$", "", passage.text).capitalize()
            caption = ""
            title *= has_results or heading == "appendix"
            continue
        if section == "abstract":
            # Many an introduction has no heading.
            n_letters += len(passage.text)
            is_over = n_letters > _MOST_OF_ABSTRACT or re.match(r"(?i)key ?words", passage.text)
            section, title = (
                ("before", "") if is_over and n_letters > len(passage.text) else (section, title)
            )
        if is_caption := not passage.table and (found := CAPTION.match(passage.text)):
            caption = found[1]
        elif not passage.table and len(passage.text) > 300:
            caption = ""
        is_note = caption and re.match(r"(?i)notes?[.:]", passage.text)
        # A reference whose words stand far apart looks like a row.
        is_row = passage.table and (
            section != "references" or caption or passage.table in with_fractions
        )
        if is_row or is_caption or is_note:
            part = caption if is_caption or "tab" in caption.lower() else "a table"
            kept.append(replace(passage, where=", ".join(filter(None, [part, passage.where]))))
        elif section != "references":
            is_aside = is_front or (has_results and section in ("before", "after"))
            where = ", ".join(filter(None, [title, passage.where]))
            kept.append(replace(passage, where=where, is_aside=is_aside))
    return kept


def heading_of(passage: Passage) -> str:
    found = is_heading(passage.text) and _HEADING.fullmatch(passage.text.replace("\t", " ").strip())
    return found.lastgroup or "" if found and found[0].lstrip("0123456789.| ")[0].isupper() else ""


def _has_results(passages: Sequence[Passage], headings: Sequence[str]) -> bool:
    """Whether the text has a section of results, and not just an abstract with such a heading."""
    section, n_letters = "", 0
    for passage, heading in zip(passages, headings, strict=True):
        section = heading or section
        n_letters += len(passage.text) * (section == "results")
    return n_letters > 0.04 * sum(len(passage.text) for passage in passages)
