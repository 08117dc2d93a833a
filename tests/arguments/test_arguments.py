import inspect
from functools import cache

import numpy as np
import pytest

from tests.arguments import all_matrices
from tests.support import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore::rbridge.RWarning")
MATRICES = all_matrices()
CASES = [
    pytest.param(name, case, id=f"{name}-{'+'.join(case)}")
    for name, matrix in MATRICES.items()
    for case in matrix.cases()
]


@cache
def numbers_in_r(name):
    return MATRICES[name].in_r()


@cache
def numbers_with(name, arguments):
    return np.ravel(MATRICES[name].numbers(**arguments.given))


class Given:
    """Arguments as a key, so that each fit is made once."""

    def __init__(self, given):
        self.given = given
        self.key = frozenset((name, id(value)) for name, value in given.items())

    def __hash__(self):
        return hash(self.key)

    def __eq__(self, other):
        return self.key == other.key


@pytest.mark.parametrize(
    "function", {m.function: 0 for m in MATRICES.values()}, ids=lambda f: f.__qualname__
)
def test_every_keyword_is_covered(function):
    own = [matrix for matrix in MATRICES.values() if matrix.function == function]
    covered = {name for matrix in own for name in (*matrix.arguments, *matrix.elsewhere)}
    parameters = inspect.signature(function).parameters.values()
    keywords = {one.name for one in parameters if one.kind is one.KEYWORD_ONLY}
    assert keywords - covered == set()


@pytest.mark.parametrize(("name", "case"), CASES)
@pytest.mark.slow
def test_changes_the_result_as_in_r_or_is_refused(name, case):
    matrix = MATRICES[name]
    given = matrix.given(case)
    if case in matrix.refused:
        with pytest.raises(ValueError, match=matrix.refused[case]):
            matrix.numbers(**given)
        return
    ours = numbers_with(name, Given(given))
    assert_same_bits(ours, np.ravel(numbers_in_r(name)[case]))
    for argument in case:
        others = {key: value for key, value in given.items() if key != argument}
        try:
            without = numbers_with(name, Given(others))
        except ValueError:
            continue  # Another argument cannot do without it.
        assert not np.array_equal(ours, without, equal_nan=True), f"{argument} is ignored"
