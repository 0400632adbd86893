"""CSL's builtins: a table of small functions, which these modules fill as they are imported."""

from wsesim.frontends.csl.builtins import (  # noqa: F401
    descriptors,
    elementwise,
    general,
    internal,
    layout,
    operations,
    registers,
    tasks,
)
