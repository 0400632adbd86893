"""Published kernels, written again. Each program checks its values and reports its `cycles`.

The code of a mesh's PEs is in csl/, under the name of the module that lays it out and drives it.
"""
