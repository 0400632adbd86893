"""The SDK's programs that `wsesim sdk` puts on the path. `cs_python` is in `wsesim/sdk/`."""
