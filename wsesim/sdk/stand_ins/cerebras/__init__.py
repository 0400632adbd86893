"""wsesim's stand-in for the Cerebras SDK's package."""

from wsesim.cli.failures import report_plainly
from wsesim.sdk.promotion import widen_scalars

report_plainly()
widen_scalars()
