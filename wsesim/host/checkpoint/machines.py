"""Telling a machine that the user has changed from one whose bundled constants were refitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from wsesim.errors import CheckpointError, Spelling
from wsesim.machine import Machine, load_machine, machine_names


@dataclass
class Choice:
    """How a machine was asked for."""

    base: str  # the bundled machine that it has the most from
    changed: list[str]  # the constants that it does not have from there


def choice_of(machine: Machine) -> Choice:
    """A setting has its source with it, so one that a user gives is unlike the bundled one of that value."""
    return nearest(machine.settings, {each.name: each.settings for each in _bundled()})


def nearest(constants: Mapping[str, Any], bases: Mapping[str, Mapping[str, Any]]) -> Choice:
    choices = [
        Choice(name, [key for key, value in constants.items() if base.get(key) != value])
        for name, base in bases.items()
    ]
    return min(choices, key=lambda choice: len(choice.changed))


def adopt(stored: Machine, then: Choice, asked: Machine, name: str) -> Machine:
    """The machine to go on with: it has the stored constants."""
    now = choice_of(asked)
    differing = {key: setting for key, setting in stored.settings.items() if setting.value != asked[key]}
    for key, setting in differing.items():
        if now.base != then.base or key in now.changed or key in then.changed:
            rule = f"{name} is a checkpoint of another machine, whose {key} is {setting.value}"
            options = "--machine and --set" if Spelling.has_flags else "machine and overrides"
            raise CheckpointError(rule, f"resume with the same {options}")
    return replace(asked, settings={**asked.settings, **differing})


@cache
def _bundled() -> list[Machine]:
    return [machine for machine in map(load_machine, machine_names()) if machine.family == "mesh"]
