"""Seconds that rpy2's own converter takes. Run by R's Python, with pandas added to it."""

import sys
import time

import pandas as pd
from rpy2 import robjects
from rpy2.robjects import pandas2ri

frame = pd.read_pickle(sys.argv[1])
with (robjects.default_converter + pandas2ri.converter).context() as converter:
    started = time.perf_counter()
    converted = converter.py2rpy(frame)
print(time.perf_counter() - started)
