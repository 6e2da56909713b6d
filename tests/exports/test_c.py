"""The C back end, on graphs made for it. Whole emulators are in the contract that every back end shares."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from finefield.errors import FinefieldError
from finefield.exports import Constant, Exported, ExportedInput, ExportedResult, c
from finefield.exports.c.kernels import KERNELS
from finefield.exports.fmu.binaries import compiler
from finefield.numerics import graphs
from finefield.numerics.graphs.operations import OPERATIONS, VIEWS
from tests.exports.native import STRICT, Compiled, compile_with

WIDTH = 12


def exported(function, width=WIDTH):
    graph = graphs.traced(lambda tracer: function(tracer.input("x", "n", width)))
    results = [ExportedResult(name, "", graph.shape(name)[1:], "") for name in graph.program.outputs]
    return Exported(graph, tuple(ExportedInput(f"x{k}", "", -2, 2, 0) for k in range(width)), tuple(results))


def everything(x):
    rng = np.random.default_rng(0)
    lower, table = np.tril(rng.random((WIDTH, WIDTH))) + np.eye(WIDTH), rng.random((WIDTH, 7))
    cube, other = x.reshape(-1, 2, 3, 2), x[:, ::-1]
    unary = np.abs, np.sqrt, np.exp, np.expm1, np.log, np.log1p, np.sin, np.cos, np.sinh, np.cosh, np.arcsinh, np.floor
    binary = np.add, np.subtract, np.multiply, np.divide, np.power, np.minimum, np.maximum, np.less, np.equal
    return {
        **{each.__name__: each(x) for each in unary},
        **{each.__name__: each(x[:, :, None], other[:, None, :5]) for each in binary},
        **{f"sum {axis}": cube.sum(axis) for axis in (1, 2, 3)},
        **{f"joined {axis}": np.concatenate([cube, cube[:, :, :, ::-1] * 2], axis) for axis in (1, 2, 3)},
        **{name: graphs.apply(name, lower, x.T).T for name in ("solve", "backsolve")},
        "where": np.where(x[:, :1], x, np.array([np.nan, np.inf, -np.inf] * 4)),
        "turned": cube.transpose(0, 3, 1, 2)[:, :, :, 1:].reshape(-1, 8),
        "product": x @ table,
        **{f"product of {k}": x @ rng.random((WIDTH, k)) for k in (8, 9, 15, 16, 17, 24, 25, 33)},
        **{f"distances to {k}": graphs.apply("distances", x, rng.random((k, WIDTH))) for k in (8, 12, 25)},
        "some rows": np.nan_to_num(x, posinf=1, neginf=1) @ (2 * np.eye(WIDTH, 5, -3)),
        "some columns": (wide := np.sin(x @ rng.random((WIDTH, 30)) + rng.random(30)) * x[:, :1])[:, 4:9]
        + wide[:, 12:17],
        "small sinh": np.sinh(x * 1e-9) * 1e9,
        "product from the left": (table.T @ x.T).T,
        "products": cube @ cube.transpose(0, 1, 3, 2),
        "products with constants": cube @ rng.random((2, 2, 5)),
        "distances": graphs.apply("distances", x, table.T),
        "distances from constants": graphs.apply("distances", table.T, x).T,
        "argmax": x.argmax(1),
        "argsort": np.argsort(x, axis=1, kind="stable"),
        "argsort across": np.argsort(cube, axis=2, kind="stable"),
        "cumsum": np.cumsum(cube, axis=2),
        "gather": graphs.apply("gather", x, other * 9),
        "gather one": graphs.apply("gather", table[:1], x[:, :1] * 5),
        "scatter": graphs.apply("scatter", x, other * 3, options=(4,)),
        "scatter to one": graphs.apply("scatter", x, x[:, :1] * 3, options=(15,)),
        "large": np.exp(np.sin(np.cos(np.sin(x @ rng.random((WIDTH, 900)))))),
    }


@pytest.fixture(scope="module")
def model():
    return exported(everything)


@pytest.fixture(scope="module")
def compiled(model, tmp_path_factory):
    c.write(model, path := tmp_path_factory.mktemp("c") / "all.c")
    return Compiled(path, model, "-O2")


def designs():
    """Plain numbers, then ties and zeros, then some that are not finite."""
    rng = np.random.default_rng(1)
    odd = rng.choice([np.nan, np.inf, -np.inf, 0, 1, -0.5, 2], (10, WIDTH))
    return np.vstack([rng.uniform(-2, 2, (10, WIDTH)), rng.integers(-2, 3, (10, WIDTH)), odd])


def test_every_operation_gives_what_numpy_does(model, compiled):
    used = {step.operation for step in model.graph.program.steps}
    assert set(OPERATIONS) - used == {"cholesky", "invert"}  # which only ever make constants
    assert set(KERNELS) - {"copy"} == used - {*VIEWS, "concatenate", "input", "constant"}
    with np.errstate(all="ignore"):
        for name, found in compiled(designs()).items():
            np.testing.assert_allclose(found, model.graph(name, x=designs())[0], 1e-12, 1e-13, err_msg=name)


def tangled(x, rng):
    """Arrays made of one another at random, so that strides, spans and buffers meet in every way."""
    made = [x.reshape(-1, 2, 2, 3), x.reshape(-1, 3, 4), x]
    for _ in range(300):
        a = made[rng.integers(len(made))]
        axis = int(rng.integers(1, a.ndim))
        start, stop = sorted(rng.choice(a.shape[axis] + 1, 2, replace=False).tolist())
        alike = [b for b in made if b.shape == a.shape]
        matrix = rng.random((a.shape[-1], rng.integers(1, 20))) * (rng.random((a.shape[-1], 1)) < 0.6)
        made.append(
            [
                a[(*[slice(None)] * axis, slice(start, stop))],
                a.transpose(0, *(1 + rng.permutation(a.ndim - 1)).tolist()),
                a.reshape(a.shape[0], -1),
                np.concatenate([a, alike[0]], axis),
                np.sin(a - alike[rng.integers(len(alike))] * a[..., :1]),
                a * rng.random(a.shape[axis:]),
                a.sum(axis, keepdims=True) - a,
                a @ matrix,
            ][rng.integers(8)]
        )
    return {f"y{k}": made[k] for k in range(100, 300, 5)}


def test_random_graphs_give_what_numpy_does(tmp_path):
    model, x = exported(lambda x: tangled(x, np.random.default_rng(4))), designs()[:3]
    c.write(model, tmp_path / "tangled.c")
    for name, found in Compiled(tmp_path / "tangled.c", model)(x).items():
        np.testing.assert_allclose(found, model.graph(name, x=x)[0], 1e-9, 1e-11, err_msg=name)


def test_derivatives_are_those_of_the_graph(model, compiled):
    x, dx = np.random.default_rng(2).uniform(0.1, 2, (2, 3, WIDTH))
    for name, found in compiled(x, dx).items():
        np.testing.assert_allclose(found, model.derivative(name, x=x, dx=dx)[0], 1e-10, 1e-12, err_msg=name)


def test_a_result_alone_is_the_same_and_does_only_its_own_work(compiled):
    x = designs()[:1]
    for name, together in compiled(x).items():
        np.testing.assert_array_equal(compiled(x, only=[name])[name], together)
    compiled(x, only=["product"])
    assert compiled.touched == 7


def test_the_workspace_is_used_again(tmp_path):
    def chain(x):
        for _ in range(50):
            x = np.sin(x)
        return {"y": x}

    c.write(exported(chain), tmp_path / "chain.c")
    assert f"#define chain_work {2 * WIDTH}\n" in (tmp_path / "chain.h").read_text()


def test_columns_that_no_result_reads_are_left_out(tmp_path):
    table = np.random.default_rng(3).random((WIDTH, 5000))
    c.write(exported(lambda x: {"y": np.exp(x @ table + table[0]) @ np.eye(5000, 2, -70)}), tmp_path / "few.c")
    assert (tmp_path / "few.c").stat().st_size < 15_000


def test_a_matrix_and_its_transpose_are_written_once(tmp_path):
    table, x = np.random.default_rng(3).random((WIDTH, 40)), designs()[:2]
    model = exported(lambda x: {"y": np.sin(x @ table) @ table.T})
    c.write(model, path := tmp_path / "both.c")
    assert path.read_text().count(table[1, 2].hex()[:12]) == 1
    np.testing.assert_allclose(Compiled(path, model)(x)["y"], np.sin(x @ table) @ table.T)


def test_clang_has_no_warning(model, tmp_path, monkeypatch):
    monkeypatch.setenv("ZIG_GLOBAL_CACHE_DIR", str(tmp_path))
    c.write(model, tmp_path / "all.c")
    compile_with(compiler(), "cc", *STRICT, "-c", "-fno-sanitize=all", "all.c", cwd=tmp_path)


def test_any_names_stay_text_and_two_models_link_into_one_cpp_program(tmp_path):
    bad = ["*/ #error a /*", "b??/\n#error b", "c\\\n#error c", '"$p ${p}', "class", "NAN", "Δp", "Δp ", "\x00\u202e"]
    plain = exported(lambda x: {name: x.sum(1) * k for k, name in enumerate(bad, 1)}, len(bad))
    named = replace(
        plain,
        inputs=tuple(ExportedInput(name, name, 0, 8, 0, tuple(bad), tuple(range(9)), True) for name in bad),
        results=tuple(replace(each, unit=each.name, meaning=each.name) for each in plain.results),
        constants=tuple(Constant(name, name, np.array([[3, 4]]), name) for name in bad),
        about=tuple(bad),
    )
    c.write(named, tmp_path / "2 ways.c")
    c.write(exported(lambda x: {"y": x[:, 0] ** 2}, 1), tmp_path / "int.c")
    (tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "2 ways.h"
        #include "int.h"
        #include "int.h"
        int main() {
            double x[v_2_ways_inputs] = {3}, work[v_2_ways_work + int_work], a, b;
            double *first[v_2_ways_results] = {0}, *second[int_results] = {&b};
            x[v_2_ways_in_NAN] = v_2_ways_is_NAN_class;
            first[v_2_ways_out_class] = &a;
            v_2_ways_predict(x, first, work);
            int_predict(x, second, work);
            std::printf("%g %g %d", a, b, (int)v_2_ways_data_Delta_p[1]);
        }
    """)
    compile_with("gcc", *STRICT, "-c", "2 ways.c", "int.c", cwd=tmp_path)
    compile_with("g++", *STRICT[1:], "main.cpp", "2 ways.o", "int.o", "-o", "main", cwd=tmp_path)
    assert subprocess.check_output([tmp_path / "main"], text=True) == "35 9 4"
    with pytest.raises(AssertionError, match="without -ffast-math"):
        compile_with("gcc", "-ffast-math", "-E", "int.c", cwd=tmp_path)


@pytest.mark.parametrize("theirs", ["motor.h", "motor.c"])
def test_only_an_earlier_export_is_replaced(tmp_path, theirs):
    small = exported(lambda x: {"y": x[:, 0]}, 1)
    (tmp_path / theirs).write_text("int spin(void);")
    with pytest.raises(FinefieldError, match=f"{theirs} would be replaced"):
        c.write(small, tmp_path / "motor.c")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(theirs, "int spin(void);")]
    (tmp_path / theirs).unlink()
    for about in "first", "second":
        c.write(replace(small, about=(about,)), tmp_path / "motor.c")
    assert "second" in (tmp_path / theirs).read_text()
