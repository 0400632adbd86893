"""From the syntax trees of PE code to intermediate code, for a mesh's kernels and an IPU's vertices alike.

Read `values.py` for what an expression can be, and then `statements.py`, which builds on `assignments.py` and
`expressions.py`. Those emit code through `scalars.py`, `slices.py` and `vectors/`.
"""
