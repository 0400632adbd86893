"""Published kernels, written again. Each program checks its values and reports its `cycles`.

A kernel in CSL is in csl/, under the name of the module that lays it out and drives it.
"""
