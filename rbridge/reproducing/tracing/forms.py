"""The forms that a computed value may take in print, and how well each suits a printed number."""

from enum import IntEnum
from functools import lru_cache

import numpy as np
import pandas as pd

from rbridge.reproducing.tracing.numbers import Printed
from rbridge.reproducing.tracing.roles import Role

_Z = 1.959964


class Way(IntEnum):
    """The steps from a computed value to a printed one."""

    NONE = 0
    PERCENT = 1
    EXP = 2
    HALF = 3
    WALD = 4
    WALD_EXP = 5
    WALD_PERCENT = 6


STEPS = ("", "percent", "exp", "one-sided", "Wald limit", "Wald limit, exp", "Wald limit, percent")

# An entry's kind is its way, its role, whether it is whole, and its sign.
KINDS = (len(Way), len(Role), 2, 3)


def forms_of(
    table: pd.DataFrame, roles: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values = table["value"].to_numpy(float)
    # A row's values lie side by side, and an error follows its estimate.
    errors = np.flatnonzero((roles[1:] == Role.ERROR) & (rows[1:] == rows[:-1])) + 1
    errors = errors[np.isin(roles[errors - 1], [Role.ESTIMATE, Role.UNKNOWN])]
    centres = np.tile(errors - 1, 2)
    limits = values[centres] + np.repeat([-_Z, _Z], len(errors)) * np.tile(values[errors], 2)
    is_on_a_scale = np.isin(roles, [Role.UNKNOWN, Role.ESTIMATE, Role.LIMIT]) & (values % 1 != 0)
    may_be_share = ~np.isin(roles, [Role.P, Role.DF, Role.STATISTIC]) & (values % 1 != 0)
    may_be_share |= (values == 1) & np.isin(roles, [Role.ESTIMATE, Role.LIMIT])
    every = np.arange(len(values))
    forms = [
        (Way.NONE, every, values, np.ones(len(values), bool)),
        (Way.PERCENT, every, values * 100, may_be_share & (np.abs(values) <= 1)),
        (Way.EXP, every, np.exp(values.clip(max=9)), is_on_a_scale & (np.abs(values) < 9)),
        (Way.HALF, every, values / 2, roles == Role.P),
        (Way.WALD, centres, limits, np.isfinite(limits)),
        (Way.WALD_EXP, centres, np.exp(limits.clip(max=9)), np.abs(limits) < 9),
        (Way.WALD_PERCENT, centres, limits * 100, np.abs(limits) < 1),
    ]
    origin = np.concatenate([own[is_kept] for _, own, _, is_kept in forms])
    value = np.concatenate([own[is_kept] for _, _, own, is_kept in forms])
    way = np.concatenate([np.full(is_kept.sum(), way) for way, _, _, is_kept in forms])
    order = np.argsort(np.abs(value), kind="stable")
    return origin[order], way[order], value[order]


@lru_cache(2**8)
def weights_by_kind(number: Printed) -> np.ndarray:
    of_fraction = {Role.COUNT: 0, Role.DF: 0.3}.get(number.role, 0.05) if number.is_whole else 1
    of_whole = 0.2 if number.unit < 1 and not number.is_whole else 1
    signs = [_of_other_sign(number) if sign * number.value < 0 else 1 for sign in (-1, 0, 1)]
    factors = (ways_for(number), _roles_for(number.role), [of_fraction, of_whole], signs)
    return np.asarray(np.einsum("a,b,c,d", *map(np.asarray, factors)))


def ways_for(number: Printed) -> np.ndarray:
    if number.is_verbatim:
        return np.array([way is Way.NONE for way in Way], float)
    is_unlabelled = bool(number.column) and not number.role
    percent = 1.0 if number.is_percent else 0.1 if is_unlabelled else 0.02
    percent *= number.role not in (Role.P, Role.DF, Role.STATISTIC)
    is_on_a_scale = number.role in (Role.UNKNOWN, Role.ESTIMATE, Role.LIMIT) and not number.is_whole
    exp = (0.7 if number.is_ratio else 0.04) * (is_on_a_scale and not number.is_percent)
    wald = 0.5 if number.role is Role.LIMIT else 0.04 * (is_unlabelled and not number.is_whole)
    return np.array(
        [1, percent, exp, 0.05 * (number.role is Role.P), wald, wald * exp, wald * percent]
    )


def _roles_for(role: Role) -> np.ndarray:
    """By the role of the value."""
    if not role:
        return np.array([0.3 if one in (Role.P, Role.DF, Role.ERROR) else 1.0 for one in Role])
    return np.array([6.0 if one is role else 0.1 if one else 1.0 for one in Role])


def _of_other_sign(number: Printed) -> float:
    if number.is_verbatim or number.role in (
        Role.P,
        Role.ERROR,
        Role.DEVIATION,
        Role.DF,
        Role.COUNT,
    ):
        return 0.0
    return 0.5 if number.role in (Role.STATISTIC, Role.EFFECT_SIZE) else 0.1
