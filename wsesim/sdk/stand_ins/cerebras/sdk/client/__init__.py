"""The client of an appliance."""

from wsesim.sdk.appliance import SdkCompiler as SdkCompiler
from wsesim.sdk.appliance import SdkLauncher as SdkLauncher
from wsesim.sdk.appliance import SdkRuntime as SdkRuntime
