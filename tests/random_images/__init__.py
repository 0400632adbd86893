"""Seeded random raw images, to compare the engines with. No compiler takes part, so a seed is quick.

`PYTHONPATH=tests python -m random_images FIRST COUNT` tries many seeds; `--show` prints an image.
"""

from random_images.cases import Case
from random_images.runs import compare

__all__ = ["Case", "compare"]
