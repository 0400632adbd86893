"""`cs_python`, as `wsesim sdk` puts it on the path. It is run as a script, so it starts at once."""

import os
import sys

_PREFIXES = ("SINGULARITYENV_", "APPTAINERENV_")  # with which scripts pass variables into the SDK's container


def main() -> None:
    stand_ins, *words = sys.argv[1:]
    environment = dict(os.environ)
    for prefix in _PREFIXES:
        environment |= {
            name[len(prefix) :]: value for name, value in os.environ.items() if name.startswith(prefix)
        }
    paths = stand_ins, environment.get("PYTHONPATH"), os.environ.get("PYTHONPATH")
    environment["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, paths)))
    environment.pop("", None)
    os.execve(sys.executable, [sys.executable, *words], environment)


if __name__ == "__main__":
    main()
