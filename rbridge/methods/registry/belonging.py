"""This module checks whether results come from the cohort that a report describes."""

from collections.abc import Sequence

from rbridge.convert import digest, to_node
from rbridge.methods.registry.cohort import Cohort
from rbridge.methods.registry.model import RegistryModel, Training
from rbridge.methods.registry.rehearsal import RegistryRehearsal
from rbridge.methods.registry.reviewing import RegistryReview
from rbridge.methods.registry.validation import RegistryValidation
from rbridge.results import Result


def is_fitted_to(result: RegistryModel | RegistryValidation, cohort: Cohort) -> bool:
    try:
        training = Training(cohort, result.outcome)
    except ValueError:
        return False
    return training.data_hash() == result.provenance.data_hash


def check_belonging(cohort: Cohort, results: Sequence[Result]) -> None:
    models = [result for result in results if isinstance(result, RegistryModel)]
    for model in models:
        _check_follow_up(model, cohort)
    # The steps that led to a model from elsewhere may go with it.
    foreign = [model for model in models if not is_fitted_to(model, cohort)]
    for result in results:
        if isinstance(result, RegistryValidation):
            hashes = [model.provenance.data_hash for model in foreign]
            belongs = result.provenance.data_hash in hashes or is_fitted_to(result, cohort)
        elif isinstance(result, RegistryReview | RegistryRehearsal):
            names, n_people = _what_it_saw(result)
            belongs = _led_to(result, cohort) or any(
                names.issuperset(model.predictors) and n_people >= model.stats.n_obs
                for model in foreign
            )
        else:
            continue
        if not belongs:
            raise ValueError(
                f"The {type(result).__name__} was made from another cohort than this one, and "
                "than that of any model in the report. Give it a report with its own cohort."
            )


def _check_follow_up(model: RegistryModel, cohort: Cohort) -> None:
    if model.protocol is None or cohort.protocol is None or model.outcome not in cohort.outcomes:
        return
    ours, theirs = model.protocol.follow_up_years, cohort.protocol.follow_up_years
    if ours != theirs:
        raise ValueError(
            f"The model predicts {model.outcome!r} within {ours:g} year(s), and this cohort counts "
            f"it within {theirs:g}. Build the cohort with follow_up_years={ours:g}."
        )


def _what_it_saw(result: RegistryReview | RegistryRehearsal) -> tuple[set[str], int]:
    if isinstance(result, RegistryReview):
        return {*result.kept, *result.dropped.index}, result.stats.n_obs
    lasso = result.lasso
    return {name for name in lasso.predictors if not name.startswith("sex:")}, lasso.stats.n_obs


def _led_to(result: RegistryReview | RegistryRehearsal, cohort: Cohort) -> bool:
    """If predictors or people were dropped since, only names and counts can be matched."""
    names, n_people = _what_it_saw(result)
    present = set(cohort.predictors.index)
    if (names, n_people) == (present, len(cohort)):
        return digest(to_node(cohort.x)) == result.provenance.data_hash
    counts = cohort.counts.loc[["people"]].droplevel(0)
    n_at_first = counts["read"] - counts.drop(["read", "used"]).sum()
    return len(cohort) <= n_people <= n_at_first and present <= names <= present.union(
        cohort.dropped
    )
