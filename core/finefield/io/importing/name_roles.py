"""Proposing what each number in the names of a group of files is."""

from finefield.io.importing import words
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
