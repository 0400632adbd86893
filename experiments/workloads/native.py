"""`python experiments/workloads/native.py SIZE` prints the CPU solver's seconds for one V-cycle."""

import sys
import timeit

from wsesim import load_program


def seconds(size: int) -> float:
    """The best of three, after a run that compiles the solver or loads it."""
    glow = load_program("gmg_vcycle")
    problem = glow(size=size, max_iterations=1)
    f = problem.right_hand_side()
    return min(timeit.repeat(lambda: problem.solve_on_cpu(f), number=1, repeat=4)[1:])


if __name__ == "__main__":
    print(seconds(int(sys.argv[1])))
