"""Random CSL programs, each with an evaluation in plain Python that shares nothing with the compiler.

`python -m random_csl FIRST COUNT`, in tests/, tries more of them than the tests do.
"""

import warnings

import numpy as np

from csl_code import run_pe
from random_csl.programs import Program


def check(seed):
    program = Program(seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*the first operation to (give|overflow)")
        found = run_pe(program.text, inputs=program.inputs)
    with np.errstate(all="ignore"):
        expected = program.evaluate()
    assert found["at_compile_time"].tolist() == expected, "at compile time"
    assert found["at_run_time"].tolist() == expected, "at run time"
