from wsesim.sdk.appliance import debug_util as debug_util
