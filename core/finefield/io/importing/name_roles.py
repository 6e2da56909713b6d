"""Proposing what each number in the names of a group of files is."""

from collections.abc import Sequence

import pandas as pd

from finefield.io.formats import Table
from finefield.io.importing import paths, resolution, words
from finefield.io.importing.files import MESH_SIZE, Group
from finefield.io.importing.paths import Slot
from finefield.io.importing.recipe import Role
from finefield.io.importing.roles import Known, keep_one


def slot_roles(group: Group, known: Known, one_run: bool, has_keys: bool) -> dict[str, Role]:
    """Roles of the numbers in the files' names."""
    varying = [slot for slot in group.slots if slot.varies and slot.name != MESH_SIZE]
    roles = {slot.name: _slot_role(slot, known, one_run, has_keys, len(varying) == 1) for slot in group.slots}
    keep_one(roles, "key")
    if MESH_SIZE in roles:
        roles[MESH_SIZE] = "ignored"
    return roles


def tables_of_runs(groups: Sequence[Group], known: Known) -> bool:
    """Whether files such as `h=0.1.csv` and `h=0.05.csv` have a row for each run, though they are named like runs.

    They have no coordinates, and as one run each they would be too few for a study.
    """
    items = [item for group in groups for item in group.items]
    slots = [slot for group in groups for slot in group.slots if slot.assigned or _may_be_size(slot)]
    if not slots or any(known.role(s.name) == "input" or words.named_role(s.name) in ("key", "time") for s in slots):
        return False
    if not all(isinstance(item.data, Table) and item.data.headed for item in items):
        return False
    headings = {frozenset(column.name for column in item.columns) for item in items}
    thinning = any(_thins_out(slot, group) for group in groups for slot in group.slots)
    # Inputs may be called x and y, and a result time, but those are seldom in order.
    axes = [column for column in items[0].columns if words.named_role(column.name) in ("coordinate", "time")]
    if len(headings) > 1 or (axes and not thinning) or any(pd.Index(c.values).is_monotonic_increasing for c in axes):
        return False
    most = 6 if thinning and not axes else 3
    return len(items) <= most and max(len(item.columns[0].values) for item in items) > 1


def resolution_roles(group: Group) -> dict[str, Role]:
    """In the names of tables of runs, a cell size or a number of cells is the level."""
    found: dict[str, Role] = {}
    for slot in filter(_may_be_size, group.slots):
        name = slot.name.lower()
        # h and N are also a height and a number of fins.
        small = name == "h" and max(map(paths.number, slot.texts)) < 1
        if name in resolution.SIZES - {"h", "size"} or resolution.is_count(name) or small or _thins_out(slot, group):
            found[slot.name] = "level" if slot.varies else "ignored"
    return found


def _may_be_size(slot: Slot) -> bool:
    return slot.name.lower() in {*resolution.SIZES, "n", "nx"} or resolution.is_count(slot.name)


def _thins_out(slot: Slot, group: Group) -> bool:
    """Whether the slot may be a resolution, and the finer files have far fewer rows."""
    name = slot.name.lower()
    if not _may_be_size(slot):
        return False
    sizes = sorted(zip(map(paths.number, slot.texts), (len(i.columns[0].values) for i in group.items), strict=True))
    fine, coarse = (sizes[0], sizes[-1]) if name in resolution.SIZES else (sizes[-1], sizes[0])
    return coarse[1] > 1.5 * fine[1]


def _slot_role(slot: Slot, known: Known, one_run: bool, has_keys: bool, only: bool) -> Role:
    name = slot.name.lower()
    if name in words.LEVEL_WORDS:
        return "level" if slot.varies else "ignored"
    if known.role(slot.name) == "input":
        return "input"
    if words.named_role(slot.name) == "time":
        return "time" if one_run and slot.varies else "ignored"
    if name in words.KEY_WORDS or not (slot.varies or slot.assigned):
        return "key" if one_run and (slot.varies or name in words.KEY_WORDS) else "ignored"
    if slot.assigned and not known.closed:
        return "input"
    whole = [int(text) for text in slot.texts if text.isdigit()]
    counting = only and len(whole) == len(slot.texts) and max(whole) <= 2 * len(whole)
    return "ignored" if not one_run else "key" if has_keys or counting or known.closed else "input"
