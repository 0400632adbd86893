"""Seeded random programs on random machines, to compare the engines with.

`PYTHONPATH=tests python -m random_programs FIRST COUNT` tries many seeds; `--show` prints a program.
"""

from random_programs.cases import Case, differences

__all__ = ["Case", "differences"]
