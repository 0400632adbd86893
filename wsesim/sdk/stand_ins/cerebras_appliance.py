"""The appliance's package, under the name that it has in SDK 1.0 and 1.1."""

import sys

import cerebras.appliance
import cerebras.sdk.client

__path__ = cerebras.appliance.__path__
logger = cerebras.appliance.logger
sdk = sys.modules[f"{__name__}.sdk"] = cerebras.sdk.client
