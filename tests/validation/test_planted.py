"""The search finds at least 95% of the faults in tests/validation/planted."""

import re

import pytest

from rbridge.validation import find_differences
from rbridge.validation.cells import compared
from rbridge.validation.observing import observe
from rbridge.validation.searching.layout import Layout
from rbridge.validation.tolerances import resolve
from tests.validation.planted import all_faults

FAULTS = all_faults()
# A search of 30 inputs is the start of one of 80, and most faults need no more.
BUDGETS = (30, 80)


def agrees(fault, port):
    given = Layout(fault.witness, []).as_given(fault.witness)
    r, own = observe(fault.in_r, given), observe(port, given)
    assert r.error is None
    rule = resolve(fault.options.get("tolerance", "numerical"), None, None)
    return not own.error and compared(r.value, own.value, rule, fault.options.get("rename")).passed


def is_found(fault):
    """Only by a difference on which the port without the fault agrees with R."""
    for budget in BUDGETS:
        options = {"budget": budget} | fault.options
        found = find_differences(fault.in_r, fault.port, fault.example, **options)
        own = [
            " ".join([one.name, *one.also, *one.hints])
            for one in found.differences
            if agrees(type(fault)(**vars(fault) | {"witness": one.data}), fault.right)
        ]
        if any(re.search(fault.cause, text) for text in own):
            return True
    assert not own, f"{fault.name}\n{found}"
    return False


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_the_fault_is_real(fault):
    assert agrees(fault, fault.right)
    assert not agrees(fault, fault.port)


def test_nearly_all_are_found():
    missed = [fault.name for fault in FAULTS if not is_found(fault)]
    print(f"Found {len(FAULTS) - len(missed)} of {len(FAULTS)}. Missed: {missed}")
    assert len(FAULTS) >= 40 and len(missed) <= 0.05 * len(FAULTS)
