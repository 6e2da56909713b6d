"""The interface that a model shows to the rest of the program."""

import ast
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

import finefield as ff
from finefield.emulators import Latent, OutputModel
from finefield.numerics.graphs import traced

PACKAGE = Path(ff.__file__).parent
U = np.random.default_rng(0).random((7, 2))
INSIDES = {
    "model": {field.name for field in fields(OutputModel)} - {"levels", "dof", "logarithmic", "positive", "noise"}
    | {"point_variance"},
    "latent": {field.name for field in fields(Latent)},
}


def insides_read(source):
    """Attributes of whatever is called a model or a latent state, other than its interface."""
    return [
        ast.unparse(node)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and not isinstance(node.value, ast.Call)
        for word, names in INSIDES.items()
        if node.attr in names and word in ast.unparse(node.value).rpartition(".")[2].partition("[")[0]
    ]


def test_only_emulators_reads_a_models_insides():
    sample = "emulator.models[name].vectors, latents[model].parts, model.mean(latent), model.dof"
    assert insides_read(sample) == ["emulator.models[name].vectors", "latents[model].parts"]
    files = [*PACKAGE.rglob("*.py"), *(Path(__file__).parents[2] / "pages").glob("*.py")]
    found = {path: insides_read(path.read_text("utf-8")) for path in files if "emulators" not in path.parts}
    for path in (PACKAGE / "exports").rglob(
        "*.py"
    ):  # a back end's model is an `Exported`, whose graph is its interface
        found[path] = [read for read in found[path] if read != "model.graph"]
    assert {name: reads for name, reads in found.items() if reads} == {}


def test_summaries_agree_with_the_fields_themselves(plate_emulator):
    model, weights = plate_emulator.models["F"], np.arange(5.0)
    latent = model.latent(U)
    mean, variance = model.mean(latent), model.variance(latent)
    np.testing.assert_allclose(model.variance_by_level(latent, weights).sum(axis=1), variance @ weights)
    product = model.pointwise(latent, lambda basis, rows: basis.mean_product(rows - rows.average(), rows - rows[:1]))
    np.testing.assert_allclose(product, ((mean - mean.mean(axis=0)) * (mean - mean[0])).mean(axis=0), atol=1e-9)
    draws = model.mean(model.draw(latent[[0] * 20_000], np.random.default_rng(0)))
    assert draws.var(axis=0)[1:] == pytest.approx(variance[0, 1:], rel=0.05)


def test_held_out_runs_carry_their_designs(plate, plate_emulator):
    model = plate_emulator.models["F"]
    rows = plate.match(plate.from_unit(model.held_out.u), -1)
    np.testing.assert_allclose(model.mean(model.held_out.truth), plate.levels[-1].values["F"][rows])


def test_a_reordered_model_is_the_same_model(plate, plate_emulator):
    model, runs, rng = plate_emulator.models["F"], plate.levels[0].values["F"], np.random.default_rng(0)
    points, order = rng.permutation(5), rng.permutation(len(runs))
    other = model.reordered(points, order)
    np.testing.assert_allclose(other.mean(other.latent(U)), model.mean(model.latent(U))[:, points])
    np.testing.assert_allclose(other.variance(other.latent(U)), model.variance(model.latent(U))[:, points])
    np.testing.assert_allclose(
        other.project(runs[order], runs[:3], U[:3]), model.project(runs, runs[:3], U[:3]), atol=1e-9
    )


@pytest.mark.parametrize("logarithmic", [False, True])
def test_loadings_give_the_variance_at_a_point_and_can_be_traced(plate_emulator, logarithmic):
    model = plate_emulator.models["F"]
    model = replace(model, offset=model.offset / 100, vectors=model.vectors / 100, logarithmic=logarithmic)
    latent, some = model.latent(U), model.at(np.array([3]))
    loadings = model.loadings(latent, np.eye(5)[[3]])
    np.testing.assert_allclose((loadings**2).sum(axis=1), model.variance(latent)[:, 3])

    def outputs(tracer):
        given = Latent(*(tracer.input(name, "n", each.shape[1]) for name, each in vars(latent).items()))
        return {"m": some.mean(given), "v": some.variance(given), "l": some.loadings(given, np.ones((1, 1)))}

    expected = model.mean(latent)[:, [3]], model.variance(latent)[:, [3]], loadings
    for found, wanted in zip(traced(outputs)("m", "v", "l", **vars(latent)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-12 * np.abs(wanted).max())
