"""How a table is laid out: a file for each run, a row for each run, or a row for each point of each run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import pandas as pd

from finefield.io.formats import Column, Table
from finefield.io.importing import resolution, wide, words
from finefield.io.importing.files import MESH_SIZE, MOST_LEVELS, Group
from finefield.io.importing.known import Known
from finefield.io.importing.recipe import Role
from finefield.io.importing.roles import ADVICE, column_role, counts_runs, keep_one, place_role
from finefield.limits import MAX_INPUTS

_ROW_FORMATS = ("comsol-table", "comsol-sweep", "workbench", "dakota")
_MOST_ROWS = 20_000  # that a suggestion looks at


@dataclass(frozen=True, eq=False)
class Layout:
    """`numbers` has a row for each run, and the columns that are either inputs or scalar results."""

    roles: dict[str, Role]  # of all the other columns
    numbers: pd.DataFrame = field(default_factory=pd.DataFrame)
    one_run: bool = False  # in each file
    leading: bool = False  # the numbers stand where a long or wide table has its inputs
    places: tuple[str, ...] = ()  # columns taken for coordinates, which could as well be inputs
    inputs: frozenset[str] = frozenset()  # the numbers that the layout shows to be no results

    @property
    def has_results(self) -> bool:
        return any(role in ("field", "scalar") for role in self.roles.values())


def table_of(group: Group) -> Table:
    return max((item.data for item in group.items if isinstance(item.data, Table)), key=len)


def lay_out(group: Group, chosen: Mapping[str, Role], known: Known, elsewhere: bool, alone: bool) -> Layout:
    """`chosen` are the user's roles. `elsewhere`: other files could give these files' inputs. `alone`: none can."""
    table = table_of(group)
    names = [column.name for column in table.columns]
    families = _field_families(table, chosen, known, alone)
    hidden = {member.name for family in families for member in family.members}
    columns = [column for column in table.columns if column.name not in hidden]
    own_axes = group.first.of_a_run and not any(resolution.is_size(slot.name) for slot in group.slots)
    roles: dict[str, Role] = {}
    for column in columns:
        given = known.is_input(column.name, names) and (column.role != "ignored" or column.name in known.inputs)
        if given and own_axes and place_role(column) and len(column.changes) > 1:
            given = False  # a run's own r or t, beside an input of that name
        if role := "input" if given else column_role(column):
            roles[column.name] = role
    if words.level_in(group.segments) in words.RANKS:  # the file has its level, so a mesh size may be an input
        sizes = [
            c for c in columns if c.numeric and not c.role and "size" in words.tokens(c.name) and c.changes[1:].size
        ]
        roles = {name: role for name, role in roles.items() if role != "level" or name not in [c.name for c in sizes]}
    keep_one(roles, "level")
    keep_one(roles, "key")
    if "level" in roles.values():
        roles |= dict.fromkeys(ADVICE.intersection(names) - {*roles, *known.scalars}, "ignored")
    roles |= {name: role for name, role in chosen.items() if name in names and name not in hidden}
    if families:
        return _wide(group, families, columns, roles)
    if group.first.format not in _ROW_FORMATS:
        if found := _long(group, columns, roles, known):
            return found
        if _holds_one_run(group, columns, roles, known, elsewhere):
            return _one_run(group, columns, roles, known)
    elif any(role == "time" for role in roles.values()) and (found := _long(group, columns, roles, known)):
        return found
    numbers = _frame(column for column in columns if column.name not in roles)
    return Layout(roles, numbers, inputs=_swept(numbers, columns, roles))


def _wide(
    group: Group, families: Sequence[wide.NumberedColumns], columns: Sequence[Column], roles: dict[str, Role]
) -> Layout:
    """Fields in numbered columns. A row is a run or one of its steps; or a point, if the columns are runs."""
    free, time = [column for column in columns if column.name not in roles], None
    if any(family.counts_runs for family in families):
        roles = roles | {column.name: "coordinate" for column in free if place_role(column)}
    elif "time" not in roles.values() and (time := _steps(group, columns, roles)):
        roles = roles | {time.name: "time"}
    roles = roles | {family.name: "field" for family in families}
    hidden = {member.name for family in families for member in family.members}
    names = (column.name for column in table_of(group).columns)
    ahead = {column.name for column in free} <= set(takewhile(lambda name: name not in hidden, names))
    free = [column for column in free if column.name not in roles]
    if time:
        if not (labels := _labels(time, columns, roles)):
            return Layout(roles | {column.name: "scalar" for column in free}, one_run=True)
        blocks = _blocks(labels)
        roles |= {column.name: "scalar" for column in free if _varies(column, blocks)}
    numbers = _frame(column for column in free if column.name not in roles)
    numbers = numbers.drop_duplicates() if time else numbers
    return Layout(roles, numbers, leading=ahead, inputs=_swept(numbers, columns, roles))


def _labels(time: Column, columns: Sequence[Column], roles: Mapping[str, Role]) -> list[Column]:
    """What tells the runs of a wide table apart, if `time` gives their steps."""
    stated = [c for c in columns if roles.get(c.name) == "input" or (c.name in roles and counts_runs(c.name))]
    return stated or [c for c in takewhile(lambda c: c is not time, columns) if c.name not in roles]


def _steps(group: Group, columns: Sequence[Column], roles: Mapping[str, Role]) -> Column | None:
    """A column of times, unless each run has just one, which is then a result such as the time that it took."""
    for time in (column for column in columns if column.name not in roles and place_role(column) == "time"):
        if labels := _labels(time, columns, roles):
            # Among other inputs, a `t` or a frequency may as well be one more.
            if words.tokens(time.name) == ("time",) and _size(rows := _blocks(labels)) > 2 and _varies(time, rows):
                return time
        elif (group.first.of_a_run or len(group.items) > MOST_LEVELS) and (np.diff(time.values.real) > 0).mean() > 0.75:
            return time
    return None


def _swept(numbers: pd.DataFrame, columns: Sequence[Column], roles: Mapping[str, Role]) -> frozenset[str]:
    """The numbers in which alone two runs differ. A result cannot change while nothing else does."""
    others = {c.name: c.values[numbers.index] for c in columns if roles.get(c.name) in ("input", "level")}
    runs = numbers.assign(**others).dropna().drop_duplicates()
    if len(numbers.columns) > MAX_INPUTS or len(runs.columns) < 2:
        return frozenset()
    return frozenset(name for name in numbers if runs.drop(columns=name).duplicated().any())


def _field_families(table: Table, chosen: Mapping[str, Role], known: Known, alone: bool) -> list[wide.NumberedColumns]:
    """Numbered columns are one field if they give coordinates, or follow the other numbers, as results do."""
    found, numbers = [], [column for column in table.columns if column.numeric and not column_role(column)]
    for family in reversed(wide.families(table)):
        members = {member.name for member in family.members}
        rest = [column for column in numbers if column.name not in members]
        last = not numbers or numbers[-1].name in members
        if family.name in chosen or family.output in known.fields:
            is_field = True
        elif any(name in chosen or name in known.scalars or known.is_input(name) for name in members):
            is_field = False
        else:
            plain = known.closed or (last and family.output.lower() not in words.INPUT_WORDS)
            plain &= bool(rest) or not alone
            is_field = plain or bool(family.axis) or family.counts_runs or len(members) > 100
        if is_field:
            found.append(family)
            numbers = rest
    return found[::-1]


def _frame(columns: Iterable[Column], rows: np.ndarray | slice = slice(_MOST_ROWS)) -> pd.DataFrame:
    return pd.DataFrame({column.name: pd.to_numeric(column.values[rows], errors="coerce") for column in columns})


def _places(columns: Sequence[Column], roles: Mapping[str, Role]) -> dict[str, Role]:
    named = {column.name: roles.get(column.name) or place_role(column) for column in columns}
    places = {name: role for name, role in named.items() if role in ("coordinate", "time")}
    spare = [name for name, role in places.items() if role == "time" and name not in roles]
    keep = 0 if "time" in roles.values() else 1
    return {name: role for name, role in places.items() if name not in spare[keep:]}


def _blocks(labels: Sequence[Column]) -> list[np.ndarray]:
    """The rows that agree in these columns with each of five rows spread over the table."""
    count = len(labels[0].values)
    changed = np.zeros(count, dtype=bool)
    for column in labels:
        changed[column.changes] = True
    starts = np.flatnonzero(changed)  # only these rows need comparing, and they are few unless the table is shuffled
    lengths, blocks = np.diff(starts, append=count), []
    for row in np.unique(np.linspace(0, count - 1, 5).astype(int)):
        same = np.arange(len(starts))
        for column in labels:
            same = same[column.values[starts[same]] == column.values[row]]
        own = lengths[same]
        blocks.append(np.repeat(starts[same] - (np.cumsum(own) - own), own) + np.arange(own.sum()))
    return blocks


def _size(blocks: Sequence[np.ndarray]) -> float:
    return float(np.median([len(rows) for rows in blocks]))


def _varies(column: Column, blocks: Sequence[np.ndarray]) -> bool:
    return any(len(pd.unique(column.values[rows])) > 1 for rows in blocks)


def _long(group: Group, columns: Sequence[Column], roles: dict[str, Role], known: Known) -> Layout | None:
    """The layout of a table with several rows for each of several runs, if it is one."""
    places = _places(columns, roles)
    axes = [column for column in columns if column.name in places]
    free = [column for column in columns if column.name not in roles and column.name not in places]
    keys = [
        c for c in columns if roles.get(c.name) == "key" and (counts_runs(c.name) or len(c.changes) < len(c.values))
    ]
    labels = keys + [column for column in columns if roles.get(column.name) == "input"]
    ahead = [c for c in takewhile(lambda c: c not in axes and roles.get(c.name) != "field", columns) if c in free]
    stated = {"field", "scalar"}.intersection(roles.values())
    if axes and not keys and not known.closed:
        # With no key, the inputs tell the runs apart. They come before the coordinates, or else before the fields.
        first = ahead if ahead and _size(_blocks(ahead[:1])) < 2 else []  # fields that lead
        ahead, rest = [] if first else ahead, [column for column in free if column not in first]
        behind = [] if ahead or labels else rest if stated or first else rest[:-1]
        labels += ahead or list(takewhile(lambda column: _size(_blocks([column])) > 1, behind))
        if (behind or group.first.of_a_run) and _size(_blocks(axes)) < 2:
            return None
    if not any(len(column.changes) > 1 for column in labels):
        return None
    labels += [column for column in columns if roles.get(column.name) == "level"]
    blocks = _blocks(labels)
    varying = [column for column in free if _varies(column, blocks)]
    if axes and not any(_varies(column, blocks) for column in axes):
        return None
    if _size(blocks) < 2 or not (varying or stated):
        return None
    if not axes and "field" not in roles.values():
        if not keys or _size(blocks) < 3 or stated:
            return None
        if len(varying) > 1 and all((np.diff(varying[0].values[rows].real) > 0).all() for rows in blocks):
            places = {varying.pop(0).name: "coordinate"}
    in_space = "coordinate" in places.values() or "time" not in places.values() or "field" in roles.values()
    found = roles | places
    for column in (column for column in free if column.name not in found):
        weight = words.named_role(column.name) == "weight"
        if column in varying or (in_space and column not in ahead and len(column.changes) == 1):
            found[column.name] = "scalar" if not in_space else "weight" if weight else "field"
    steady = [column for column in free if column.name not in found]
    starts = np.unique(np.concatenate([column.changes[:_MOST_ROWS] for column in labels]))
    starts = starts if keys else starts[~pd.DataFrame({c.name: c.values[starts] for c in labels}).duplicated()]
    numbers = _frame(steady, starts).set_axis(starts)
    # A few values of r or t at each design may as well be a further input of a sweep.
    few = not keys and _size(blocks) < 5
    doubtful = tuple(name for name in places if few and len(name) == 1 and name not in roles)
    # With no key, the columns before the coordinates are there to say which run a row is of.
    labelling = {c.name for c in ahead if c in labels and not words.names_result(c.name)}
    leading, inputs = all(column in ahead for column in steady), _swept(numbers, columns, roles) | labelling
    return Layout(found, numbers.drop_duplicates(), leading=leading, places=doubtful, inputs=inputs)


def _holds_one_run(
    group: Group, columns: Sequence[Column], roles: Mapping[str, Role], known: Known, elsewhere: bool
) -> bool:
    for column in columns:
        role = roles.get(column.name)
        if role in ("input", "level") and len(column.changes) > 1:
            return False
        if role == "key" and counts_runs(column.name) and (len(column.changes) > 1 or len(column.values) == 1):
            return False
    slots = [slot for slot in group.slots if slot.name.lower() not in (*words.LEVEL_WORDS, MESH_SIZE)]
    numbered = any(slot.varies for slot in slots)
    named = group.first.of_a_run or any(known.is_input(slot.name) for slot in slots)
    free = [column for column in columns if column.name not in roles]
    places = _places(columns, roles)
    if "field" in roles.values():
        return True
    if places and len(places) < len(columns) and len(columns[0].values) > 1:
        # Two or three files named for a cell size may be tables of runs, with inputs called x and y.
        lengths = {len(item.columns[0].values) for item in group.items}
        tables = 1 < len(lengths) == len(group.items) <= 3 and max(lengths) < 500 and not _rises(free[:1])
        if tables and not known.closed and any(resolution.is_size(slot.name) for slot in slots):
            return False
        return elsewhere or named or numbered
    if not named and not (numbered and len(group.items) > 3):
        return False
    # Few files with no column to plot the others against may each be a table of runs.
    return known.closed or len(group.items) > MOST_LEVELS or len(free) < 2 or _rises(free[:1])


def _rises(columns: Sequence[Column]) -> bool:
    return all(column.numeric and (np.diff(column.values.real) > 0).all() for column in columns)


def _one_run(group: Group, columns: Sequence[Column], given: Mapping[str, Role], known: Known) -> Layout:
    """A row for each point, or a single row of results."""
    roles: dict[str, Role] = {n: "ignored" if r == "key" and not counts_runs(n) else r for n, r in given.items()}
    rows, firsts = len(columns[0].values), {}
    roles |= _places(columns, roles) if rows > 1 else {}
    for column in (column for column in columns if column.name not in roles):
        copies = [each for item in group.items for each in item.columns if each.name == column.name]
        steady = all(len(each.changes) == 1 for each in copies)
        single = rows == 1 or not column.values.strides[0]  # one number, repeated to fill the column
        differs = steady and len({each.values[0] for each in copies}) > 1
        if rows > 1 and words.named_role(column.name) == "weight" and not single:
            roles[column.name] = "weight"
        elif single or (steady and column.name in known.scalars) or (differs and column.name not in known.fields):
            firsts[column.name] = pd.to_numeric(np.array([each.values[0] for each in copies]), errors="coerce")
        else:
            roles[column.name] = "field"
    if not {"coordinate", "time"} & set(roles.values()):
        fields = [c.name for c in columns if roles.get(c.name) == "field" and c.name not in given]
        roles |= dict.fromkeys(_unnamed_coordinates(group, fields), "coordinate")
    return Layout(roles, pd.DataFrame(firsts), one_run=True, leading="field" in roles.values())


def _unnamed_coordinates(group: Group, fields: list[str]) -> list[str]:
    """Leading columns that are the same in every run; in remeshed runs without headings, all but the last."""
    first, last = ({column.name: column.values for column in group.items[end].columns} for end in (0, -1))
    leading = fields[: min(3, len(fields) - 1)]
    shared = list(takewhile(lambda name: np.array_equal(first[name], last[name]), leading))
    if shared and len(group.items) > 1:
        return shared
    rising = bool(leading) and first[leading[0]].dtype.kind == "f" and (np.diff(first[leading[0]]) > 0).all()
    return leading[:1] if rising else [] if getattr(group.first.data, "headed", True) else leading
