"""How computed values lie together, and what their labels say."""

import re
from collections import Counter, defaultdict
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from rbridge.reproducing.tracing.roles import role_of, stems_of, words_of

# Such as p_female.
_MAY_BE_A_SHARE = re.compile(r"(?i)p[_.](?!val|adj|bonf|holm|fdr|tukey)[a-z]{3}")


class Labels:
    def __init__(self, labels: pd.Series) -> None:
        self.codes = labels.cat.codes.to_numpy(np.intp)
        texts = list(labels.cat.categories)
        is_short = [len(text) < 16 or labels.name == "column" for text in texts]
        roles = [
            role_of(text) if fits and not _MAY_BE_A_SHARE.match(text) else 0
            for text, fits in zip(texts, is_short, strict=True)
        ]
        self.roles = np.array(roles, np.intp)[self.codes]
        self.is_blank = np.array([not any(map(str.isalpha, t)) for t in texts], bool)[self.codes]
        having = defaultdict[str, list[int]](list)
        for code, text in enumerate(texts):
            for stem in stems_of(text):
                having[stem].append(code)
        self._texts, self.n_texts = texts, len(texts)
        self.agreeing = lru_cache(2**6)(self._agreeing)
        self._having = {stem: np.array(codes) for stem, codes in having.items()}

    @cached_property
    def _words(self) -> tuple[list[int], dict[str, list[int]]]:
        """How many each label has, and the labels that have each."""
        listed, having = list(map(words_of, self._texts)), defaultdict[str, list[int]](list)
        for code, words in enumerate(listed):
            for word in words:
                having[word].append(code)
        return list(map(len, listed)), having

    def most_like(self, words: frozenset[str]) -> np.ndarray:
        sizes, having = self._words
        shared = Counter(code for word in words for code in having.get(word, ()))
        scores = {c: n / (sizes[c] + len(words)) for c, n in shared.items() if 2 * n >= len(words)}
        least = 0.8 * max(scores.values(), default=0)
        codes = sorted((code for code in scores if scores[code] >= least), key=lambda c: -scores[c])
        return np.array(codes[:20], np.intp)

    def having(self, stems: frozenset[str]) -> list[np.ndarray]:
        """For each of these that any label has, the codes of those labels."""
        return [self._having[stem] for stem in sorted(stems) if stem in self._having]

    def _agreeing(self, stems: frozenset[str]) -> np.ndarray | None:
        """By each label's code, whether it has one of these words."""
        if not (shared := self.having(stems)):
            return None
        agrees = np.zeros(self.n_texts, bool)
        for codes in shared:
            agrees[codes] = True
        return agrees


def scopes_of(table: pd.DataFrame, rows: Labels) -> dict[str, np.ndarray]:
    def numbered(*keys: object) -> np.ndarray:
        combined = np.zeros(len(table), np.int64)
        for key in map(np.asarray, keys):
            combined = np.unique(combined * (key.max(initial=0) + 1) + key, return_inverse=True)[1]
        return combined

    row, order = numbered(table["object"], table["row_number"]), numbered(table["statement"])
    return {
        "row": row,
        # An estimate and its limits may lie in two tables, in rows of the same name.
        "term": numbered(np.where(rows.is_blank, row + len(table), rows.codes)),
        "column": numbered(table["object"], table["column_number"]),
        "object": numbered(table["object"]),
        "statement": order,
        "stretch": order // 4,
        "next stretch": (order + 2) // 4,
    }


def names_of(
    table: pd.DataFrame, labels: dict[str, Labels], scopes: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """What a value is called in any table. A number stands in for a label that says too little."""
    rows, columns = (table[f"{name}_number"].to_numpy(np.intp) for name in ("row", "column"))
    name, heading = labels["row"].codes, labels["column"].codes
    is_blank = (table["row"] == "").to_numpy()
    name = np.where(is_blank, name.max(initial=0) + 1 + rows, name)
    n_headings = heading.max(initial=0) + 1
    is_unclear = pd.Series(scopes["row"] * n_headings + heading).duplicated(keep=False).to_numpy()
    heading = pd.factorize(heading + n_headings * (columns + 1) * is_unclear)[0]
    both = pd.factorize(name * len(table) + heading)[0]
    return {
        "name": name,
        "heading": heading,
        "cell name": both,
        "row number": rows,
        "column number": columns,
    }


def are_bounds(table: pd.DataFrame) -> np.ndarray:
    """Whether each is half of a bound that R printed, and only stands in for the value."""
    return np.asarray((table["unit"] == 2 * table["value"]) & (table["unit"] > 0))


def are_serial(table: pd.DataFrame, columns: np.ndarray) -> np.ndarray:
    """Whether each is in a column that only numbers its rows: by name, or in even, whole steps."""
    values = table["value"].to_numpy(float)
    order = np.lexsort((values, columns))
    is_step = np.diff(columns[order]) == 0
    steps = pd.Series(np.diff(values[order])[is_step]).groupby(columns[order][1:][is_step])
    is_even = (steps.size() > 2) & (steps.min() == steps.max()) & (steps.min() > 0)
    is_named = table["column"].str.fullmatch(r"(?i)(\w+[ ._])?id").to_numpy(bool)
    is_whole = np.bincount(columns, values % 1).take(columns) == 0
    return np.asarray(is_whole & (is_named | np.isin(columns, is_even.index[is_even])))


def are_levels(table: pd.DataFrame, scopes: dict[str, np.ndarray]) -> np.ndarray:
    """Whether each is in a column of short numbers that stands before its table's fractions.

    Such are the hours or the doses by which a summary is grouped. Each comes again, or they rise
    in a first column and tell the rows apart.
    """
    values, columns = table["value"], scopes["column"]

    def throughout(holds: pd.Series) -> pd.Series:
        return holds.groupby(columns).transform("all")

    n_rows, is_short = np.bincount(columns).take(columns), throughout(values * 4 % 1 == 0)
    places = table["column_number"].mask(is_short)
    is_leading = table["column_number"] < places.groupby(scopes["object"]).transform("min")
    is_needed = table["row"].groupby(columns).transform("nunique") < n_rows
    rises = throughout(values.groupby(columns).diff().fillna(1) > 0)
    repeats = throughout(values.groupby([columns, values]).transform("size").between(2, n_rows - 1))
    is_first = table["column_number"] <= 1
    return np.asarray(is_leading & (n_rows > 2) & (repeats | (rises & is_needed & is_first)))


def digits_in(table: pd.DataFrame, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each fraction's last digit is worth if it was rounded, and a number that copies share.

    A short value may be another's by chance, so its copies need its row's name too.
    """
    size, unit = table["value"].abs().to_numpy(float), table["unit"].to_numpy(float)
    power = np.floor(np.log10(size.clip(min=1e-300)))
    scaled = size / 10**power * 1e4
    digits = np.round(scaled)
    ends = [(np.abs(scaled - digits) < 1e-6) & (digits % 10**k == 0) for k in (3, 2, 1)]
    rounded = np.select(ends, [10 ** (power - k) for k in (1, 2, 3)], 0)
    keys = (power * 1e6 + digits) * (len(table) + 1) + (digits % 100 == 0) * (terms + 1)
    return np.where(unit > 0, unit, rounded) * (size % 1 != 0), pd.factorize(keys)[0]
