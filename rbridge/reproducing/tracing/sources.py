"""The texts whose numbers are traced: the article, output in comments, and saved tables."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from rbridge.reproducing.comparing.cells import tidied
from rbridge.reproducing.comparing.files import UnreadableError, kind_of, read_content
from rbridge.reproducing.comparing.markup import Line
from rbridge.reproducing.comparing.pairs import VALUE
from rbridge.reproducing.comparing.printed import Block, read_text
from rbridge.reproducing.folder import Paths, listed_paths, text_of
from rbridge.reproducing.tracing.groups import printed_numbers
from rbridge.reproducing.tracing.passages import COMMENT, TABLE, Passage, as_passages, heading_of
from rbridge.reproducing.tracing.reading.articles import parts_of, read_article
from rbridge.reproducing.tracing.roles import head_results

# Of two forms of one manuscript, the one that is read more surely comes first.
_FORMS = (".docx", ".xml", ".nxml", ".pdf", ".tex", ".html", ".md")
_SAYS_MANUSCRIPT = re.compile(r"(?i)(?<![a-z])(manuscript|ms|paper|article|preprint|main)(?![a-z])")
_SAYS_OTHER = re.compile(
    r"(?i)(?<![a-z])(lit|literature|refs?|references|readings?|slides|present\w*|readme|licen[sc]e|"
    r"review\w*|response|letter|checklist|codebook|prereg\w*|protocol|template|old|archive|"
    r"figs?|figures?|plots?|supp\w*|si|appendix)(?![a-z])"
)
MOST_NUMBERS, MOST_BESIDE_ARTICLE = 20_000, 5000
_MOST_OPENED, _MOST_ROWS, _FEWEST_ROWS_OF_DATA = 12, 200, 20
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".tex", ".txt", ".rout", ".html", ".docx")
_COMMENT = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^#"'])*+#+['>]? ?(.*)""")
_IS_CODE = re.compile(
    r"<-|%>%|\|>|\$\w|^\| *\w+:|\b(?!Pr|chi|Chi)[A-Za-z_.]{2,}\([^)]*(,|=|$|\.\d)"
)
_FRACTION = re.compile(r"(?<![\w.])\d*\.\d+(?!\.\d)")


def find_manuscript(folder: Path, files: Iterable[str], outputs: Collection[str]) -> str | None:
    """The file that is most like the paper. `outputs` are the stems of the code's own reports."""

    def rank(name: str) -> tuple[bool, int, int]:
        return not _SAYS_MANUSCRIPT.search(name), _FORMS.index(kind_of(name)), name.count("/")

    names = [
        name
        for name in files
        if Path(name).suffix.lower() in _FORMS
        and not (_SAYS_OTHER.search(name) or re.search(r"(^|/)[.~]", name))
        and not (kind_of(name) in (".html", ".md", ".docx") and Path(name).stem in outputs)
    ]
    # Of two revisions, the later one sorts last.
    for name in sorted(sorted(names, reverse=True), key=rank)[:_MOST_OPENED]:
        try:
            passages = as_passages(name, parts_of(folder / name, folder))
        except (ValueError, OSError):
            continue
        headings = set(map(heading_of, passages))
        n_parts = len(headings & {"abstract", "before", "results", "after", "references"})
        if n_parts >= (1 if _SAYS_MANUSCRIPT.search(name) else 3):
            return name
    return None


def article_paths(given: Paths, folder: Path | None = None) -> list[Path]:
    """A path may also lead from the paper's folder."""
    paths = []
    for name in listed_paths(given):
        places = [Path(name).expanduser(), *([folder / name] if folder else [])]
        if (path := next((one for one in places if one.is_file()), None)) is None:
            raise FileNotFoundError(f"There is no file {name} to take for the article.")
        paths.append(path.resolve())
    return list(dict.fromkeys(paths))


def read_articles(paths: Sequence[Path], folder: Path | None = None) -> list[Passage]:
    passages = []
    for path in paths:
        root = folder if folder and path.is_relative_to(folder) else None
        passages += read_article(path, name_of(path, folder), root)
    if (n_numbers := len(printed_numbers(passages))) > MOST_NUMBERS:
        raise ValueError(
            f"The article has {n_numbers:,} numbers, and the most is {MOST_NUMBERS:,}."
        )
    return passages


def name_of(path: Path, folder: Path | None) -> str:
    return (
        path.relative_to(folder).as_posix() if folder and path.is_relative_to(folder) else path.name
    )


def pasted_output(folder: Path, script: str, is_document: bool) -> list[Passage]:
    """The comments that give fractions, and are no code. A document has them in its chunks."""
    lines, is_in_code = [], not is_document
    for n, text in enumerate(text_of(folder / script).split("\n"), 1):
        if is_document and text.lstrip().startswith(("```", "<<", "@")):
            is_in_code = "{" in text if "```" in text else ">>=" in text
        found = _COMMENT.match(text) if is_in_code and "#" in text else None
        lines.append(Line(n, found[1] if found and not _IS_CODE.search(found[1]) else ""))
    if not any(_FRACTION.search(line.text) for line in lines):
        return []
    return as_passages(script, _with_fractions(_as_parts(lines)), COMMENT)


def within_limit(passages: Iterable[Passage]) -> Iterator[Passage]:
    """The first of them, as far as they hold no more numbers than are traced."""
    n_numbers = 0
    for passage in passages:
        if (n_numbers := n_numbers + len(VALUE.findall(passage.text))) > MOST_BESIDE_ARTICLE:
            return
        yield passage


def saved_table(folder: Path, name: str, is_output: bool) -> list[Passage]:
    """Unless the code names it as an output, a long table needs the headings of results."""
    if kind_of(name) not in _TABLES or (folder / name).stat().st_size > 2**22:
        return []
    try:
        if kind_of(name) in (".xlsx", ".docx", ".html"):
            parts = list(islice(parts_of(folder / name, folder), 10 * _MOST_ROWS))
        else:
            content = read_content(folder / name)
            parts = list(_as_parts(content.lines or []))
            for sheet, rows in content.grids.items():
                listed = enumerate(islice(rows, _MOST_ROWS + 1), 1)
                parts += [
                    (f"{sheet}, row {n}".strip(", "), "\t".join(map(tidied, row)))
                    for n, row in listed
                ]
                parts.append(("", ""))
    except (UnreadableError, ValueError, OSError, csv.Error):
        return []
    rows = [text for _, text in parts if "\t" in text]
    has_results = head_results(cell for row in rows[:3] for cell in row.split("\t"))
    if len(rows) > _MOST_ROWS or not (is_output or has_results or len(rows) < _FEWEST_ROWS_OF_DATA):
        return []
    is_log = kind_of(name) in (".txt", ".rout") and is_output
    parts = [(where, text if is_log or "\t" in text else "") for where, text in parts]
    return as_passages(name, _with_fractions(parts), TABLE)


def _as_parts(lines: Sequence[Line]) -> Iterator[tuple[str, str]]:
    """A table that R printed gets tabs between its cells."""
    last = None
    for part in read_text(lines).parts:
        if isinstance(part, Block):
            first = part.tokens[0].line.number
            rows = enumerate([part.table.headings, *part.table.rows], first)
            yield from [
                ("", ""),
                *((f"line {n}", "\t".join(row) + "\t") for n, row in rows),
                ("", ""),
            ]
        elif part.line is not last:
            last = part.line
            yield f"line {last.number}", re.sub(r"^\s*\[\d+\]", "", last.text)


def _with_fractions(parts: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The lines that have one, and the whole of each such table."""
    table: list[tuple[str, str]] = []
    for where, text in [*parts, ("", "")]:
        if "\t" in text:
            table.append((where, text))
            continue
        yield from table * any(_FRACTION.search(row) for _, row in table)
        yield where, text * bool(_FRACTION.search(text))
        table = []
