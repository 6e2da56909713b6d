"""Which runs can be used. The verdicts come from all the runs together, so their order of arrival does not matter."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from typing import Literal

import numpy as np

from finefield.study import endings, outliers, vectors
from finefield.study.codes import failure_codes, may_hold_code
from finefield.study.mesh import Mesh
from finefield.study.record import Field, Run
from finefield.study.space import InputSpace
from finefield.study.timing import is_transient

Fields = dict[str, Field]
Ends = dict[str, tuple[list[int], np.ndarray]]  # by output: a level's runs in use, and their least and greatest values


@dataclass(frozen=True)
class Standing:
    """What is done with a run, and why. An "incomplete" run lacks an output that may yet be added to it."""

    status: Literal["used", "failed", "incomplete", "set aside", "replaced", "not scored"]
    reason: str = ""
    by_user: bool = False
    coded: bool = field(default=False, compare=False)  # set aside for holding a failure code

    @property
    def blames_design(self) -> bool:
        """Whether the solver failed here. A file cut short or a wrong unit does not show that."""
        return self.status == "failed" or self.coded

    @property
    def used(self) -> bool:
        return self.status == "used"


_USED = Standing("used")


@dataclass
class Screened:
    """Runs are known by their place in the study."""

    standings: dict[int, Standing] = field(default_factory=dict)
    fields: dict[int, Fields] = field(default_factory=dict)  # of the runs in use, masked where they have no value

    def leave_out(self, number: int, standing: Standing) -> None:
        self.standings[number] = standing
        del self.fields[number]


@dataclass(frozen=True, slots=True)
class Glance:
    """What can be told of a run alone. It is kept on the run, so that a large study is quick to judge again."""

    design: bytes
    standing: Standing
    fields: Fields  # the outputs that have any value, masked where they have none
    layout: str  # of those
    ends: bytes  # of those, by name
    coded: bool  # whether a value looks like a failure code

    @classmethod
    def of(cls, run: Run) -> "Glance":
        fields = {output: valid for output, own in run.outputs.items() if (valid := own.valid()) is not None}
        design, ends = np.asarray(run.design, dtype=float), np.array([fields[o].ends for o in sorted(fields)])
        standing, layout = _recorded(run, bool(np.isfinite(design).all())), run.masked(fields).layout
        coded = any(map(may_hold_code, fields.values()))
        vars(run)["_glance"] = glance = cls(design.tobytes(), standing, fields, layout, ends.tobytes(), coded)
        return glance


def glances_of(runs: Sequence[Run]) -> list[Glance]:
    return [run.__dict__.get("_glance") or Glance.of(run) for run in runs]


def designs_of(glances: Sequence[Glance], inputs: int) -> np.ndarray:
    return np.frombuffer(b"".join([each.design for each in glances])).reshape(len(glances), inputs)


def screen(
    runs: Sequence[Run],
    glances: list[Glance],
    levels: Sequence[Sequence[int]],
    outputs: Sequence[str],
    space: InputSpace,
) -> Screened:
    """Judge each of `levels`, which are lists of places in `runs` and in their `glances`."""
    found = Screened({number: glances[number].standing for numbers in levels for number in numbers})
    live = [[number for number in numbers if glances[number].standing.status == "used"] for numbers in levels]
    coded = any(glances[number].coded for numbers in live for number in numbers)
    ends, odd = list[Ends](), list[int]()
    for level, numbers in enumerate(live):
        ends.append({} if coded else _alike(found, runs, glances, numbers, outputs))
        if numbers and not ends[level]:
            odd.append(level)
            found.fields |= {number: {} for number in numbers}
    everyone = [number for numbers in live for number in numbers] if coded else []
    for output in outputs:
        codes = failure_codes([own for n in everyone if n in found.fields and (own := runs[n].outputs.get(output))])
        for level in odd:
            _missing(found, runs, live[level], output, codes)
    for number in [number for level in odd for number in live[level] if found.fields.get(number) == {}]:
        found.leave_out(number, Standing("failed", "it has no results"))
    for output, level in product(outputs, odd):
        _cut_short(found, runs, _having(found, live[level], output), output)
    for output, level in product(outputs, odd):
        if numbers := _having(found, live[level], output):
            ends[level][output] = numbers, np.array([found.fields[number][output].ends for number in numbers])
    _outliers(found, runs, glances, ends, outputs, space)
    return found


def _alike(
    found: Screened, runs: Sequence[Run], glances: list[Glance], numbers: list[int], outputs: Sequence[str]
) -> Ends:
    """The usual level, whose runs have the same outputs on the same meshes, or no value at all: none lacks anything.

    Gives the runs in use and their ends, by output; or nothing, if the level is not of this kind.
    """
    whole = [number for number in numbers if glances[number].fields]
    if len({glances[number].layout for number in whole}) != 1:
        return {}
    names = glances[whole[0]].fields.keys()
    blank = [number for number in numbers if not glances[number].fields] if len(whole) < len(numbers) else []
    if not names <= set(outputs) or any(runs[number].outputs.keys() != names for number in blank):
        return {}
    for number in blank:
        found.standings[number] = Standing("failed", f"'{next(o for o in outputs if o in names)}' is missing")
    found.fields |= {number: glances[number].fields for number in whole}
    ends = np.frombuffer(b"".join([glances[number].ends for number in whole])).reshape(len(whole), -1, 2)
    return {output: (whole, ends[:, column]) for column, output in enumerate(sorted(names))}


def _recorded(run: Run, placed: bool) -> Standing:
    if run.status in ("set aside", "replaced"):
        return Standing(run.status, run.reason, by_user=True)
    if run.status == "failed":
        return Standing("failed", run.reason or "it is marked as failed")
    if run.status == "done" and run.reason:  # what its own files showed, such as a log
        return Standing("set aside", run.reason)
    return _USED if placed else Standing("failed", "an input has no value")


def _having(found: Screened, numbers: Sequence[int], output: str) -> list[int]:
    return [number for number in numbers if output in found.fields.get(number, ())]


def _missing(found: Screened, runs: Sequence[Run], numbers: Sequence[int], output: str, codes: list[float]) -> None:
    """Give each run its valid part of `output`, or leave it out for what it lacks beside the others of its level."""
    written = {number: own for number in numbers if (own := runs[number].outputs.get(output)) is not None}
    if 2 * len(written) < len(numbers):
        return
    valid = {number: own.valid(codes) for number, own in written.items()}
    whole = {number: own for number, own in valid.items() if own is not None}
    if not whole and not codes:
        return
    gaps = _gaps(whole)
    for number in (number for number in numbers if number in found.fields):
        if number in whole and number not in gaps:
            found.fields[number][output] = whole[number]
        elif number not in written:
            found.leave_out(number, Standing("incomplete", f"it has no '{output}' yet"))
        elif (plain := written[number].valid()) is None:
            found.leave_out(number, Standing("failed", f"'{output}' is missing"))
        elif not (coded := [code for code in codes if (plain.values == code).any()]) or (
            number in gaps and number in _gaps(whole | {number: plain})
        ):
            found.leave_out(number, Standing("failed", f"'{output}' lacks {gaps[number]:,} values"))
        elif runs[number].status == "kept":
            found.fields[number][output] = plain
        else:
            code = f"{coded[0]:.7g}"
            reason = f"'{output}' is {code}, which is far from all its other values and looks like a failure code"
            found.leave_out(number, Standing("set aside", reason, coded=True))


def _gaps(fields: dict[int, Field]) -> dict[int, int]:
    """The runs that lack values at places where others have them, and how many each lacks.

    Places that no run has are a mask. If most runs lack places of their own, that is the region moving.
    """
    meshes = {id(each.mesh): each.mesh for each in fields.values() if each.mesh is not None}
    if len(meshes) < 2 or all(mesh.count == len(mesh) for mesh in meshes.values()):
        return {}
    holes = {key: _holes(mesh) for key, mesh in meshes.items()}
    mask = len(reduce(np.intersect1d, holes.values()))
    gaps = {n: len(own) - mask for n, each in fields.items() if len(own := holes.get(id(each.mesh), ())) > mask}
    patterns = Counter(holes[id(fields[number].mesh)].tobytes() for number in gaps)
    complete = len(fields) - len(gaps)
    return gaps if len(gaps) <= max(1, complete * (2 if len(patterns) == 1 else 1)) else {}


def _holes(mesh: Mesh) -> np.ndarray:
    """The masked places, each as one item. Those of a series that no step has are places of space."""
    if "_holes" not in vars(mesh):
        own = mesh.space if len(mesh.absent) * len(mesh.space) == len(mesh.space.absent) * len(mesh) else mesh
        places = np.pad(own.points[own.absent] + 0.0, [(0, 0), (0, 4 - len(own.axes))])
        vars(mesh)["_holes"] = np.unique(np.ascontiguousarray(places).view("V32"))
    return vars(mesh)["_holes"]


def _cut_short(found: Screened, runs: Sequence[Run], numbers: list[int], output: str) -> None:
    meshes = [found.fields[number][output].mesh for number in numbers]
    if len(set(map(id, meshes))) > 1:
        designs = np.array([runs[number].design for number in numbers])
        odd = endings.cut_short([found.fields[number] for number in numbers], output, designs)
        for row, what in (_other_lengths(meshes, designs) | odd).items():
            if runs[numbers[row]].status != "kept":
                found.leave_out(numbers[row], Standing("set aside", f"'{output}' {what}"))


def _other_lengths(meshes: Sequence[Mesh | None], designs: np.ndarray) -> dict[int, str]:
    spaces = [mesh.space for mesh in meshes if mesh and mesh.located and (mesh.clock or not is_transient(mesh))]
    if len(spaces) < len(meshes):
        return {}
    factors = outliers.other_lengths(np.array([np.ptp(each.bounds, axis=0).max() for each in spaces]), designs)
    return {
        row: f"covers a region {float(f'{factor:.2g}'):,g} times as long as the other runs', as if in another unit"
        for row, factor in factors.items()
    }


def _outliers(
    found: Screened,
    runs: Sequence[Run],
    glances: list[Glance],
    levels: list[Ends],
    outputs: Sequence[str],
    space: InputSpace,
) -> None:
    def designs(numbers: list[int]) -> np.ndarray:
        return designs_of([glances[number] for number in numbers], len(space.inputs))

    odd: dict[int, dict[str, float]] = {}
    # Round-off differs by decades from run to run, and shows no fault.
    noise = vectors.round_off({output: own for level in levels for output, (_, own) in level.items() if len(own)})
    for output in (each for each in outputs if each not in noise):
        having = [level[output][0] for level in levels if output in level]
        ends = [level[output][1] for level in levels if output in level]
        sizes = list(map(outliers.sizes_of, ends))
        for level in (level for level, own in enumerate(sizes) if outliers.suspicious(own)):
            x, twins = designs(having[level]), np.full(len(ends[level]), np.nan)
            if (other := level - 1 if level else 1) < len(having):
                rows = space.match(x, designs(having[other]))
                twins = np.where(rows >= 0, sizes[other][rows], np.nan)
            for row, factor in outliers.outliers(space.indicators(x), ends[level], twins).items():
                odd.setdefault(having[level][row], {})[output] = factor
    for number, factors in odd.items():
        own = found.fields[number]
        # One number that vanishes beside sound results is likely to be real.
        sound = any(output not in factors and any(each.ends) for output, each in own.items())
        clear = [output for output, factor in factors.items() if factor > 1 or own[output].mesh or not sound]
        if clear and runs[number].status != "kept":
            factor = factors[clear[0]]
            size = f"{float(f'{max(factor, 1 / factor):.2g}'):,g} times" if factor else ""
            what = f"is {size} {'larger' if factor > 1 else 'smaller'} than" if factor else "is all zeros, unlike"
            found.leave_out(number, Standing("set aside", f"'{clear[0]}' {what} in the runs nearest to it"))
