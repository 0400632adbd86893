"""Compare the engines on a range of seeds."""

import argparse
import sys
from collections import Counter

from random_images import Case, compare
from random_images.runs import first_difference
from wsesim.image.listing import format_image

parser = argparse.ArgumentParser(prog="python -m random_images", description=__doc__)
parser.add_argument("first", type=int)
parser.add_argument("count", type=int)
parser.add_argument("--large", action="store_true", help="1,024 PEs or more, on 2, 3 and 8 threads")
parser.add_argument("--native", action="store_true", help="use machine code for every seed")
parser.add_argument("--show", action="store_true", help="print each image, and what the host does")
parser.add_argument("--cycle", action="store_true", help="search for the first cycle that differs")
arguments = parser.parse_args()

endings = Counter()
for seed in range(arguments.first, arguments.first + arguments.count):
    case = Case(seed, arguments.large)
    case.is_native |= arguments.native
    if arguments.show:
        print(format_image(case.image), case, sep="\n")
    ending, found = compare(case)
    endings[ending] += 1
    if found:
        endings["mismatch"] += 1
        found = first_difference(case) if arguments.cycle else found
        print(f"seed {seed}:", *found[:8], sep="\n  ", flush=True)
print(dict(endings))
sys.exit(bool(endings["mismatch"]))
