"""Published kernels, written again in the DSL. Each program checks its values and reports its `cycles`."""
