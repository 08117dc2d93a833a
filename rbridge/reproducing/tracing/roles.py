"""What a label says of its number, in an article and in R alike."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache


class Role(IntEnum):
    UNKNOWN = 0
    P = 1
    ERROR = 2
    DEVIATION = 3
    DF = 4
    LIMIT = 5
    STATISTIC = 6
    EFFECT_SIZE = 7
    COUNT = 8
    ESTIMATE = 9


# Those that only a test or an estimate has.
INFERENTIAL = frozenset([Role.P, Role.ERROR, Role.DF, Role.LIMIT, Role.STATISTIC])
# Such a column has values of the data, and yet holds results.
SAYS_ORDER = re.compile(r"(?i)(?<![a-z])(min|max|median|qua[nr]tile|percentile|qu\.|q[13]\b)")
_RATIOS = (
    r"a?or|a?hr|a?rr|irr|odds ratios?|hazard ratios?|risk ratios?|rate ratios?|relative risks?"
)
# The first that fits holds, so that "Pr(>|t|)" is no statistic.
_SPELLINGS = {
    Role.P: r"ps?|pr|p ?val\w*|p ?adj\w*|q[em]p|sig|fdr|q ?values?",
    Role.ERROR: r"se[s\d]?|sem|std ?err\w*|standard errors?",
    Role.DEVIATION: r"sd[s\d]?|std ?dev\w*|stdev|standard deviations?",
    Role.DF: r"(?:num|den|e|d|res)? ?dfs?\d?|degrees of freedom|^parameter$",
    Role.LIMIT: r"cis?|cri|cl|pi|hdi|hpd|lower|upper|lwr|upr|[lu]b|[lu]c[li]|[lu]l|conf\w*|"
    r"credible|interval|limits?|^low$|^high$|^(?:2|97) 5$",
    Role.STATISTIC: r"[tzfquw]|[tzf] ?val\w*|statistic|stat|chi ?sq\w*|chi2|χ2?|x squared|x2|lrt|"
    r"q[em]|wald",
    Role.EFFECT_SIZE: r"[dg]|dz|η\w*|eta\w*|[gp]es|ω\w*|omega",
    Role.COUNT: r"[nk]|n ?obs|counts?|freq|observations",
    Role.ESTIMATE: rf"[bmr]|β\d?|beta|est|estimates?|coef\w*|{_RATIOS}|(?:em|ls)?means?|avg|"
    r"average|median|mdn|rs|rho|cor|correlation|slope|pred|smd|md",
}
_PATTERNS = {role: re.compile(rf"(?<!\S)(?:{one})(?!\S)") for role, one in _SPELLINGS.items()}
_IS_RATIO = re.compile(rf"(?<!\S)(?:{_RATIOS})(?!\S)")
_PLAIN = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉", "0123456789" * 2)
_SAME_WORDS = {
    **dict.fromkeys(["m", "avg", "average"], "mean"),
    **dict.fromkeys(["percent", "percentage", "perc", "pct", "proportion", "share"], "prop"),
    "adjusted": "adj",
    "mdn": "median",
    "τ2": "tau2",
    "r2": "squared",
    "rsq": "squared",
    "r": "cor",
    "men": "male",
    "women": "female",
    "correlation": "cor",
    "χ2": "chisq",
}
_ENDING = re.compile(r"s$|(?<=\w{4})(?:ed|ing)$|(?<=[a-z]{3})\d+$")
_COMMON_WORDS = re.compile(
    r"the|and|for|was|were|with|that|this|than|from|not|are|had|has|have|but|all|per|did|their|"
    r"between|values?|data?|model|fit|summary|tab(le)?|res(ults?)?|print|true|false|round|function|"
    r"[^\W\d]{1,2}|\d+"
)


def _spelt(label: str) -> str:
    """In small letters, with a space between any two words."""
    label = re.sub(r"(?i)\b([sdc])\.([edfi])\b\.?", r"\1\2", label.translate(_PLAIN))
    # An index, as in SDage or pTukey, is a word too.
    starts = r"(?<=[a-z]{2})(?=[A-Z])|(?<=\bS[DE])(?=[a-z]{2})|(?<=\bp)(?=[A-Z])|(?<=\bM)(?=age)"
    label = re.sub(starts, " ", label.replace("^", ""))
    label = re.sub(r"η ?[pG]? ?2? ?[pG]?\b", "η ", label)
    return " ".join(re.findall(r"[^\W_]+", label.lower()))


@lru_cache(2**14)
def role_of(label: str) -> Role:
    spelt = _spelt(label)
    return next(
        (role for role, pattern in _PATTERNS.items() if pattern.search(spelt)), Role.UNKNOWN
    )


def names_several(label: str) -> bool:
    """As the headings of several columns do, where they have run together."""
    return len({role_of(word) for word in label.split()} - {Role.UNKNOWN}) > 2


def head_results(headings: Iterable[object]) -> bool:
    """Whether a table with these headings has tests or errors, as data has not."""
    # Data often has a column such as t or df_id.
    return any(role_of(str(heading)) in (Role.P, Role.ERROR, Role.LIMIT) for heading in headings)


def names_ratio(label: str) -> bool:
    return _IS_RATIO.search(_spelt(re.sub(r"\bor\b", "", label))) is not None


def words_of(label: str) -> frozenset[str]:
    return frozenset(_spelt(label).split())


@lru_cache(2**14)
def stems_of(label: str) -> frozenset[str]:
    """The starts of its telling words, so that "Females" meets `sexFemale`."""
    words = [_SAME_WORDS.get(word, word) for word in _spelt(label).split()]
    if all(map(str.isdigit, words)):
        # Such as an age group.
        return frozenset([" ".join(words)] * (len("".join(words)) > 2))
    return frozenset(_ENDING.sub("", w)[:5] for w in words if not _COMMON_WORDS.fullmatch(w))
