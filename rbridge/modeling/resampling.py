"""Bootstraps, repeated splits and simulated data sets: the same R function, many times over."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rbridge.runtime.jobs import Jobs, Outcomes, draw_seeds

# More than this, and the replicates that are left would mislead.
MOST_FAILED_SHARE = 0.1


def resample(
    jobs: Jobs,
    function: str,
    draws: int | Sequence[int] | Sequence[Mapping[str, Any]],
    *,
    seed: int | None = None,
    label: str,
    shared: Mapping[str, Any],
    packages: Iterable[str],
    task_bytes: int = 0,
) -> Outcomes:
    """Run `function` once for each replicate. Those that fail are listed in `failures`.

    `draws` is their number, and each then gets one of `draw_seeds(draws, seed)`. A method that
    draws in another way gives each replicate's seed, or the arguments that hold its draw.
    """
    if not isinstance(draws, Sequence):
        assert seed is not None
        draws = draw_seeds(draws, seed) if draws else []
    if not draws:
        return Outcomes([], {}, (), None)  # type: ignore[arg-type]  # no R has answered
    seeds = [one for one in draws if not isinstance(one, Mapping)]
    return jobs.run(
        function,
        [one if isinstance(one, Mapping) else {} for one in draws],
        label=label,
        shared=shared,
        packages=packages,
        seeds=seeds or None,
        max_failed_share=MOST_FAILED_SHARE,
        task_bytes=task_bytes,
    )
