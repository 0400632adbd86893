"""Compare the engines on a range of seeds."""

import argparse
import sys
from collections import Counter
from contextlib import nullcontext

from random_programs import Case, differences
from random_programs.machines import random_links
from wsesim.host.strips.joining import leave_to_the_first

parser = argparse.ArgumentParser(prog="python -m random_programs", description=__doc__)
parser.add_argument("first", type=int)
parser.add_argument("count", type=int)
parser.add_argument("--large", action="store_true", help="meshes of over 1,024 PEs, on 1, 2, 3 and 8 threads")
parser.add_argument("--links", action="store_true", help="give the links random timings of their own")
parser.add_argument("--show", action="store_true", help="print each program's constants and kernels")
parser.add_argument("--mpi", action="store_true", help="under mpiexec: try that engine in place of fast")
arguments = parser.parse_args()
engine = "mpi" if arguments.mpi else "fast"
leave_to_the_first(engine)

endings = Counter()
for seed in range(arguments.first, arguments.first + arguments.count):
    case = Case(seed, arguments.large)
    if arguments.show:
        print(case)
    with random_links(seed) if arguments.links else nullcontext():
        expected = case.run("tick")
        endings[expected["ending"]] += 1
        for threads in (1, 2, 3, 8) if arguments.large else (1,):
            if found := differences(expected, case.run(engine, threads)):
                endings["mismatch"] += 1
                print(f"seed {seed}, {threads} threads:", *found, sep="\n  ", flush=True)
print(dict(endings))
sys.exit(bool(endings["mismatch"]))
