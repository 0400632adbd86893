"""The programs that come with wsesim."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def bundled_folder() -> Path:
    """It lies inside the package in a wheel, and beside it in a checkout."""
    in_a_wheel = _PACKAGE / "programs"
    return in_a_wheel if in_a_wheel.is_dir() else _PACKAGE.parent / "programs"


def bundled_programs() -> dict[str, Path]:
    """Those that run by name."""
    return {path.stem: path for path in sorted(bundled_folder().glob("[!_.]*.py"))}


def bundled_folders() -> dict[str, Path]:
    """The CSL projects, and the packages that hold the larger programs' kernels."""
    return {path.name: path for path in sorted(bundled_folder().glob("[!_.]*")) if path.is_dir()}
