"""Every back end against Python, for every method on each kind of study, and gradients against finite differences.

`python -m benchmarks.exports [NAME ...]` keeps to the studies, methods and back ends that are named. It needs Octave,
gcc and the packages of the tests, and fails if a result is out of bounds.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

import finefield as ff
from benchmarks.common import table
from finefield.emulators import METHODS
from finefield.exports import Exported, exported
from finefield.quantities import estimator
from tests.exports.native import Compiled
from tests.exports.runners import RUNNERS, written
from tests.shaped import arch, unit_cells

BOUNDS = {"mean": 1e-8, "interval": 1e-5, "gradient": 1e-5}
X = 1 + qmc.Sobol(2, seed=0).random(64)
LINE, (PLANE, _) = np.linspace(0, 1, 60), unit_cells(9, 7)
METALS = ["steel", "copper", "brass"]


@dataclass(frozen=True)
class Case:
    study: ff.Study
    quantities: tuple[str, ...]
    fields: tuple[str, ...] = ("T",)

    def exported(self, emulator: ff.Emulator) -> Exported:
        return exported(emulator, {f"q{k}": text for k, text in enumerate(self.quantities)}, self.fields)


def levels(run: Callable[..., object], counts: tuple[int, ...] = (40, 14)) -> list[list]:
    """`run(a, b, error)` at each level's designs. The finest has no error."""
    return [[run(a, b, 0.1 * (len(counts) - 1 - k)) for a, b in X[:count]] for k, count in enumerate(counts)]


def study(values: list[list], points: object = None, **options: object) -> ff.Study:
    inputs, meshes = [X[: len(each)] for each in values], None if points is None else {"T": points}
    return ff.Study.from_arrays(inputs, {"T": values}, meshes, ["a", "b"], **options)


def wave(a: float, b: float, error: float, points: np.ndarray = PLANE) -> np.ndarray:
    return 300 + b * np.sin((2 + error) * a * points[:, 0] + b * points[:, 1]) + error * a**2


def scalar() -> Case:
    return Case(study(levels(lambda a, b, error: np.sin((3 + error) * a) * b + error * b**2)), ("T", "T^2 / a"), ())


def field() -> Case:
    return Case(study(levels(wave), [PLANE] * 2), ("max(T)", "mean(T)", "std(T)", "min(T) * b"))


def three_levels() -> Case:
    """Its values span decades, and so are fitted in logarithms."""
    values = levels(lambda a, b, error: np.exp(6 * a + 4 * (wave(a, b, error) - 300)), (48, 24, 12))
    return Case(study(values, [PLANE] * 3), ("max(T)", "integral(T)"))


def choice() -> Case:
    designs = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "metal": np.resize(METALS, len(X))})
    values = [np.array(each) + 0.4 * (np.arange(len(each)) % 3)[:, None] ** 2 for each in levels(wave, (48, 18))]
    made = ff.Study.from_arrays([designs[: len(each)] for each in values], {"T": values}, {"T": [PLANE] * 2})
    return Case(made, ("max(T)", "mean(T)"))


def shape() -> Case:
    box, cells = unit_cells(13, 4)
    meshes = levels(lambda a, b, _: ff.Mesh.of(arch(box, a, b), cells=cells))
    return Case(study(levels(lambda *run: wave(*run, box)), meshes), ("max(T)", "integral(T)", "mean(T, x=(0, 20))"))


def front() -> Case:
    values = levels(lambda a, b, error: b * np.tanh((LINE - 0.5 * a + 0.25) / (0.03 + 0.2 * error)))
    return Case(study(values, [LINE] * 2), ("mean(T)", "at(T, x=0.5)"))


def spot() -> Case:
    """A front on a plane."""
    points = unit_cells(24, 20)[0]

    def run(a: float, b: float, error: float) -> np.ndarray:
        return a * np.exp(-((points - [0.5 * a - 0.25, 0.5 * b - 0.25]) ** 2).sum(axis=1) / (0.1 + 0.2 * error) ** 2)

    return Case(study(levels(run), [points] * 2), ("integral(T)", "at(T, x=0.5, y=0.5)"))


def series() -> Case:
    """Its runs end at different times."""
    steps = np.linspace(0, 1, 6)
    values = levels(lambda a, b, error: 300 + np.outer(1 - np.exp(-a * b * steps), wave(a, b, error) - 298))
    times = {"T": levels(lambda a, b, _: steps * (a + b**2))}
    return Case(study(values, [PLANE] * 2, times=times), ("max(T)", "duration(T)"))


def formulas() -> Case:
    """Quantities that have to build the field, sort it or search it."""
    quantities = "percentile(T, 80)", "share(T > 301)", "integral(sqrt(T - 299) * x)", "first_time(max(T) >= 300.5)"
    return Case(series().study, (*quantities, "max(mean(T))", "argmax(T, x)"), ())


CASES = {each.__name__: each for each in (scalar, field, three_levels, choice, shape, front, spot, series, formulas)}


def designs(case: Case) -> pd.DataFrame:
    """New ones, then runs of the finest and cheapest levels, one a hair from a run, and two outside the runs."""
    x = np.vstack(
        [1.05 + 0.9 * np.random.default_rng(0).random((12, 2)), X[[0, 1, 32]], X[3] + 1e-7, [2.3, 1.5], [0.8, 0.9]]
    )
    found = pd.DataFrame(x, columns=["a", "b"])
    return found.assign(metal=np.resize(METALS, len(x))) if len(case.study.inputs) > 2 else found


def as_numbers(model: Exported, x: pd.DataFrame) -> np.ndarray:
    return np.column_stack([x[k.name].map(k.words.index) if k.words else x[k.name] for k in model.inputs]).astype(float)


def in_python(case: Case, emulator: ff.Emulator, x: pd.DataFrame) -> Iterator[tuple[str, str, np.ndarray, float]]:
    """Each result's name, its kind of bound, its values, and the range of its output over the new designs."""
    prediction = emulator.predict(x)
    estimates = {f"q{k}": estimator(emulator, text).estimate(x) for k, text in enumerate(case.quantities)}
    for name, each in (estimates | {name: prediction[name] for name in case.fields}).items():
        span = float(np.ptp(each.mean[:12]))
        yield name, "mean", each.mean, span
        for end, values in zip(("low", "high"), each.interval(), strict=True):
            yield f"{name}_{end}", "interval", values, span
    for name in case.fields:
        for part in "points", "times":
            if (values := getattr(prediction[name], part)) is not None and np.ptp(values, axis=0).any():
                yield f"{name}_{part}", "mean", values, float(np.ptp(values[:12]))
    yield "outside", "mean", prediction.outside.astype(float), 1.0


def gradient_error(case: Case, emulator: ff.Emulator, folder: Path) -> float:
    """Of `emulator.gradient` and of C's derivatives, as a share of the steepest slope.

    Each is set against the nearest of several differences, central and one-sided, since a corner may lie close by.
    """
    x, model, worst = designs(case)[:15], case.exported(emulator), 0.0
    compiled = Compiled(written(model, "c", folder / "slopes.c"), model)
    along = [compiled(as_numbers(model, x), np.tile(row, (len(x), 1))) for row in np.eye(len(model.inputs))[:2]]
    for k, text in enumerate(case.quantities):
        mean = estimator(emulator, text).mean

        def moved(step: float, mean: Callable = mean) -> np.ndarray:
            return np.column_stack([mean(x.assign(**{name: x[name] + step})) for name in "ab"])

        slopes, here = [], mean(x)[:, None]
        for step in np.logspace(-2, -5, 7):
            near, far = (np.array([moved(k * step) - here, here - moved(-k * step)]) / (k * step) for k in (1, 2))
            slopes.append([(4 * near - far).mean(axis=0) / 3, *(2 * near - far)])
        slopes, steepest = np.concatenate(slopes), np.abs(slopes[4][0]).max() or 1
        for exact in emulator.gradient(x, text)[:, :2], np.column_stack([each[f"q{k}"] for each in along]):
            worst = np.maximum(worst, np.abs(slopes - exact).min(axis=0).max() / steepest)
    return float(worst)


def errors(case: Case, emulator: ff.Emulator, back_ends: list[str], folder: Path) -> dict[tuple[str, str], float]:
    """The worst of each kind for each back end, as a share of the output's range. It is NaN if any result is."""
    x, model, found = designs(case), case.exported(emulator), dict[tuple[str, str], float]()
    expected = list(in_python(case, emulator, x))
    for back_end in back_ends:
        results = RUNNERS[back_end](model, as_numbers(model, x), folder)
        for name, kind, values, span in expected:
            error = np.abs(results[name] - values).max() / span
            found[back_end, kind] = float(np.maximum(error, found.get((back_end, kind), 0)))
    return found


def main(*names: str) -> None:
    cases, methods, back_ends = ([k for k in known if k in names] or list(known) for known in (CASES, METHODS, RUNNERS))
    faults: list[str] = []

    def row(name: str) -> list[object]:
        case, found, warped = CASES[name](), [], 0
        for method in methods:
            emulator = ff.fit(case.study, method)
            warped += hasattr(emulator.models["T"], "warp")
            with TemporaryDirectory() as folder:
                found.append(errors(case, emulator, back_ends, Path(folder)))
                found[-1]["any", "gradient"] = gradient_error(case, emulator, Path(folder))
            faults.extend(f"{name}, {method}, {k}: {e:.2g}" for k, e in found[-1].items() if not e <= BOUNDS[k[1]])
        worst = {key: f"{np.max([each[key] for each in found]):.0e}" for key in found[0]}
        cells = [f"{worst[each, 'mean']} / {worst[each, 'interval']}" for each in back_ends]
        title = name.replace("_", " ") + f" ({warped} lined up)" * bool(warped)
        return [title, len(found), *cells, worst["any", "gradient"]]

    table(
        "Exports: the worst error of means / intervals", ["Study", "Methods", *back_ends, "Gradient"], map(row, cases)
    )
    if faults:
        sys.exit("Out of bounds:\n" + "\n".join(faults))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
