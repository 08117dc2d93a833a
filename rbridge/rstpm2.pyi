# Written by scripts/write_stubs.py.
from rbridge.wrappers.rstpm2 import *
