"""How often seed_spread fails a right port, and how often it catches a wrong one. Needs no R."""

import numpy as np

from rbridge.validation import compare, seed_spread

RIGHT_RUNS, WRONG_RUNS = 3000, 200
rng = np.random.default_rng(1)

# Each has mean 0 and standard deviation 1.
NOISES = {
    "normal": lambda n: rng.normal(size=n),
    "lognormal (sigma 0.5)": lambda n: (rng.lognormal(0, 0.5, n) - 1.1331) / 0.6039,
    "t on 3 df": lambda n: rng.standard_t(3, n) / 3**0.5,
}
ERRORS = {
    "all off by 1 SD": lambda values: values + 1,
    "all off by 2 SD": lambda values: values + 2,
    "twice the noise": lambda values: values * 2,
    "one off by 12 SD": lambda values: values + 12 * (np.arange(len(values)) == 0),
}


def failures(noise, n, error, runs):
    """Every run has its own 20 refits, reference and candidate."""
    return sum(
        not compare(noise(n), error(noise(n)), seed_spread(lambda seed: noise(n)))
        for _ in range(runs)
    )


print("noise", "values", "false alarms in 1,000", *ERRORS, sep=" | ")
for name, noise in NOISES.items():
    for n in (1, 20, 200):
        alarms = 1000 * failures(noise, n, lambda values: values, RIGHT_RUNS) / RIGHT_RUNS
        caught = (failures(noise, n, error, WRONG_RUNS) / WRONG_RUNS for error in ERRORS.values())
        print(
            name, n, f"{alarms:.1f}", *(f"{share:.0%}" for share in caught), sep=" | ", flush=True
        )
