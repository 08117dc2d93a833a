# Written by scripts/write_stubs.py.
from rbridge.wrappers.glmnet import *
