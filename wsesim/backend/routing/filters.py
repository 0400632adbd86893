"""Gathering and checking the filters of a layout's routes."""

from __future__ import annotations

from functools import partial

import numpy as np

from wsesim.backend.pes import refuse_where, some_of
from wsesim.backend.program import Routing
from wsesim.image.routing import Filter
from wsesim.machine import Machine

_KEYS = 1 << 16  # a count and an index both have 16 bits


def add_filters(
    filters: dict[int, np.ndarray], routing: Routing, shape: tuple[int, ...], machine: Machine
) -> None:
    if not routing.filter:
        return
    refuse, new = partial(refuse_where, routing), _spell_out(routing)
    for color in np.unique(routing.color).tolist():
        if color not in filters:
            filters[color] = Filter.zeros(shape)
        old, here = filters[color][routing.pes], routing.color == color
        refuse(here & old["is_set"] & (old != new), f"color {color} already has a filter", "give each PE one")
        filters[color][some_of(routing.pes, here)] = new[here]
    most = machine["router.filters"]
    counts = np.sum([each["is_set"][routing.pes] for each in filters.values()], axis=0)
    refuse(
        counts > most, f"over {most} colors have filters, which is all that {machine.name} has", "use fewer"
    )


def _spell_out(routing: Routing) -> np.ndarray:
    refuse, filters = partial(refuse_where, routing), Filter.zeros(routing.color.shape)
    given = {name: values.astype(np.int64) for name, values in routing.filter.items()}
    if "period" in given:
        period, passes, start = given["period"], given["passes"], given["start"]
        refuse((period < 1) | (period > _KEYS), "the filter's period is impossible", f"use 1 to {_KEYS:,}")
        refuse(
            (passes < 0) | (passes > (_KEYS if "is_sparse" in given else period)),
            "the filter's passes are impossible",
            "use 0 to its period",
        )
        refuse(
            (start < 0) | (start >= period), "the filter's start is impossible", "take it modulo the period"
        )
        following = given.get("next_period", np.zeros_like(period))
        refuse((following < 0) | (following > _KEYS), "the next period is impossible", f"use 0 to {_KEYS:,}")
        filters["period"], filters["high"], filters["count"] = period, passes - 1, start
        for name in ("counts_data", "counts_control"):
            filters[name] = given[name] != 0
        for name in given.keys() & {"is_sparse", "only_control", "next_period"}:
            filters[name] = given[name]
    else:
        low, high = given["low"], given["high"]
        fix = f"give 0 <= low <= high <= {_KEYS - 1:,}"
        refuse((low < 0) | (low > high) | (high >= _KEYS), "the filter's range is impossible", fix)
        filters["low"], filters["high"] = low, high
    filters["is_set"] = True
    return filters
