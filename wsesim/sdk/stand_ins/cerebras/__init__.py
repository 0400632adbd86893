"""wsesim's stand-in for the Cerebras SDK's package."""

from wsesim.cli.failures import report_plainly
from wsesim.sdk.numpy1_integers import widen_scalars

report_plainly()
widen_scalars()
