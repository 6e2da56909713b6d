"""How often each kind of quantity's 95% interval holds a test design: `python -m benchmarks.quantities [seed]`.

Levels for shares and times are set from the fine runs, so that most designs cross them and some do not.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.stats import qmc

import finefield as ff
from benchmarks import problems, transient
from benchmarks.common import table
from finefield.quantities import Quantity

_NODES = {"coarse": (7, 4, 3), "fine": (13, 7, 5)}
_STEPS = 21


def _with_test(name: str, seed: int) -> ff.Study:
    study, x, fields = list(problems.cases(name, 40, 12, seed + 1))[-1]
    return study.with_test(x, {study.outputs[0]: fields})


def _block(seed: int) -> ff.Study:
    x = qmc.scale(np.random.default_rng(seed).random((90, 3)), *np.array([*transient.RANGES.values()]).T)
    runs = [
        [transient.solve(each, _NODES[level], _STEPS) for each in own]
        for level, own in (("coarse", x[:30]), ("fine", x[:10]))
    ]
    meshes = [ff.Mesh.of(own[0][0].p.T, cells=own[0][0].t.T) for own in runs]
    meshes = [mesh.with_parts({"top": np.flatnonzero(mesh.points[:, 2] == transient.SIZE[2])}) for mesh in meshes]
    fields = {"T": [[values for *_, values in own] for own in runs]}
    study = ff.Study.from_arrays([x[:30], x[:10]], fields, {"T": meshes}, times={"T": [runs[0][0][1]] * 2})
    return study.with_test(x[30:], {"T": [transient.solve(each, _NODES["fine"], _STEPS)[2] for each in x[30:]]})


def _flow(seed: int) -> ff.Study:
    """A vortex whose centre, size and strength change. The coarse level smears it."""
    x, places = np.random.default_rng(seed).random((140, 3)), np.mgrid[0:1:25j, 0:1:25j].reshape(2, -1).T

    def solved(x: np.ndarray, smear: float) -> np.ndarray:
        offset = places - np.column_stack([0.4 + 0.2 * x[:, 0], 0.5 + 0 * x[:, 0]])[:, None]
        core = (0.05 + 0.05 * x[:, 1, None] + smear) + (offset**2).sum(axis=2)
        return offset[..., ::-1] * [-1, 1] * ((1 + x[:, 2, None]) / core)[..., None] + [1, 0]

    study = ff.Study.from_arrays(
        [x[:40], x[:12]], {"U": [solved(x[:40], 0.02), solved(x[:12], 0)]}, {"U": [places] * 2}
    )
    return study.with_test(x[40:], {"U": solved(x[40:], 0)})


def _usual(study: ff.Study, text: str, percent: float = 50) -> str:
    return f"{np.percentile(Quantity.of(text, study).from_runs(study.levels[-1]), percent):.6g}"


def questions(seed: int) -> Iterator[tuple[str, ff.Study, dict[str, str]]]:
    """Each study, with a quantity of each kind that suits it."""
    studies = {name: _with_test(name, seed) for name in ("layer", "wall", "plume", "thermostat")}
    studies |= {"plate": ff.example("plate"), "fuel cell": ff.example("sofc").subset(outputs=["current"])}
    studies |= {"vortex": _flow(seed), "block": _block(seed), "blade": ff.example("blade")}
    for name, study in studies.items():
        field = "norm(U)" if "U" in study.vectors else study.outputs[0]
        axis, level = study.mesh(study.outputs[0]).axes[0], _usual(study, f"percentile({field}, 70)")
        texts = {
            "Arithmetic, in a sum": f"integral(({field} - {level})^2)",
            "Arithmetic, in an extreme": f"max({field} - mean({field}))",
            "percentile": f"percentile({field}, 90)",
            "share": f"share({field} > {level})",
        }
        if name == "block":
            peak = _usual(study, "max(T)", 25)
            texts |= {"first_time": f"first_time(max(T) >= {peak})", "duration above": f"duration(max(T) > {peak})"}
            texts |= {"argmax": "argmax(mean(T), time)", "Over a part": "integral(T - 300, part=top)"}
            texts |= {"The peak of a mean": "max(mean(T))"}
        elif name == "blade":
            texts |= {"Arithmetic, in an extreme": "max(norm(displacement))"}
        elif name != "fuel cell":
            texts |= {"argmax": f"argmax({field}, {axis})"}
        if name in ("layer", "wall", "thermostat"):
            texts |= {"first_time": f"first_time({field} >= {_usual(study, f'max({field})', 25)})"}
        yield name, study, texts


def scored(emulator: ff.Emulator, text: str) -> tuple[float, float, float, float]:
    """In percent: designs covered, the error and the median half-width over the spread, and mistakes about `never`."""
    quantity, test = Quantity.of(text, emulator.study), emulator.study.test
    truth, estimate = quantity.from_runs(test), quantity.on(emulator).estimate(test.inputs)
    (low, high), both = estimate.interval(), np.isfinite(truth + estimate.mean)
    slack, spread = 1e-9 * np.abs(truth), truth[both].std() or np.inf
    covered = ((low - slack <= truth) & (truth <= high + slack))[both].mean()
    error, width = np.sqrt(np.mean((truth - estimate.mean)[both] ** 2)), np.median((high - low)[both]) / 2
    mistaken = (np.isnan(truth) != np.isnan(estimate.mean)).mean()
    return 100 * covered, 100 * error / spread, 100 * width / spread, 100 * mistaken


def main(seed: int = 0) -> None:
    scores = defaultdict(list)
    for _, study, texts in questions(seed):
        emulator = ff.fit(study)
        for kind, text in texts.items():
            scores[kind].append(scored(emulator, text))
    rows = [
        [kind, len(own), own[:, 0].mean(), own[:, 0].min(), *np.median(own[:, 1:3], axis=0).tolist()]
        for kind, own in ((kind, np.array(each)) for kind, each in scores.items())
    ]
    header = ["Kind", "Studies", "Covered (%)", "At worst (%)", "Error (% of spread)", "Half-width (% of spread)"]
    table("Quantities on test designs", header, rows)
    wrong = np.mean([each[3] for each in scores["first_time"]])
    print(f"\nWhether a level is reached at all is mistaken at {wrong:.1f}% of the designs.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
