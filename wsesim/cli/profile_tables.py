"""The tables that `--profile` prints."""

from collections.abc import Iterable, Iterator
from typing import Any

from wsesim.cli.output import compact_table, one_line, table
from wsesim.observe.ipu_profile import Profile as IpuProfile
from wsesim.observe.notebook import Part
from wsesim.observe.profile import Profile
from wsesim.observe.tables import profile_parts

_ROOMY_COLUMNS = 7  # a table with more has no padding
_STEPS = 12


def profile_tables(profile: Any) -> Iterator[Any]:
    return shown_parts(profile_parts(profile)) if isinstance(profile, Profile) else step_tables(profile)


def shown_parts(parts: Iterable[Part]) -> Iterator[Any]:
    for number, part in enumerate(parts):
        if number:
            yield ""
        yield from (one_line(text, 400) for text in part.text)
        if part.rows:
            make = compact_table if len(part.headers) > _ROOMY_COLUMNS else table
            yield make(part.headers, ([*map(one_line, row)] for row in part.rows), left=part.words)


def step_tables(profile: IpuProfile) -> Iterator[Any]:
    shares = ", ".join(f"{name} {share:.1%}" for name, share in profile.shares.items())
    yield f"Shares of the simulated cycles of all tiles: {shares}. Tile balance: {profile.tile_balance:.0%}."
    yield profile.explain_sync()
    rows = (
        [
            *(one_line(step.name, 36), f"{step.cycles:,}", f"{step.cycles / max(profile.cycles, 1):.1%}"),
            *(f"{cycles:,}" for cycles in (step.compute, step.barriers, step.exchange)),
            "" if step.balance is None else f"{step.balance:.0%}",
        ]
        for step in profile.supersteps[:_STEPS]
    )
    headers = ["top steps", "cycles", "share", "compute", "barriers", "exchange", "balance"]
    yield table(headers, rows, left=["top steps"])
    yield "A step's cycles are its slowest tile's, with the exchanges that serve it."
