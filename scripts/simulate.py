"""Simulate the intervals and tests that the methods report by default, and print their tables."""

import argparse
import importlib
import pkgutil
import warnings

import simulations

import rbridge as rb

if __name__ == "__main__":
    known = [module.name for module in pkgutil.iter_modules(simulations.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("-n", type=int, help="data sets for each design, in place of the docs'")
    given = parser.parse_args()
    warnings.simplefilter("ignore", rb.RWarning)
    for name in given.methods or known:
        print(f"\n{name}\n\n{simulations.HEAD}", flush=True)
        with rb.options(progress=False):
            for row in importlib.import_module(f"simulations.{name}").simulate(given.n):
                print(row, flush=True)
