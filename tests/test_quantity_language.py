import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import finefield as ff
from finefield.quantities import Constraint, Quantity, quote, usual_quantities

X = np.array([[2.0, 3.0, 5.0], [1.0, 4.0, 7.0], [3.0, 1.0, 6.0]])
NAMES = ["lambda", "flow rate", "µ"]


def study_on(points, **mesh):
    """T = lambda · (x + 2z), whose reductions are known exactly."""
    field = X[:, :1] * (points @ [1, 2])
    return ff.Study.from_arrays(
        [X],
        {"T": [field], "loss": [X.sum(axis=1)]},
        {"T": [ff.Mesh.of(points, units="m", **mesh)]},
        NAMES,
        units={"T": "A/m²", "lambda": "V", "flow rate": "kg/(m^2 s)", "loss": "V"},
    )


GRADED = np.array([(x, z) for x in np.linspace(0, 1, 41) ** 2 for z in np.linspace(0, 2, 21)])
STUDY = study_on(GRADED)


def value(text, study=STUDY):
    return Quantity.of(text, study).from_fields(X, study.levels[0].values)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mean(T)", 5),
        ("integral(T)", 10),
        ("MAX(T) - min(T)", 10),
        ("max(abs(T))", 10),
        ("at(T, x=0.3, z=0.55)", 2.8),
        ("at(T, y=0.55, x=0.3)", 2.8),
        ("integral(T, x=(0.25, 1), z=(0, 1))", 2 * 0.75 * 1.625),
        ("mean(T, z=2)", 9),
        ("max(T, z=[0, 0.5])", 4),
        ("-2^2 + 1e1 × `flow rate` / µ − abs(-lambda)", 0),
        ("flow rate", 3),
        ("loss * 010", 100),
        ("loss * 2[mm]", 20),
        ("mean(T - 273)", -268),
        ("max(T / lambda - x)", 4),
        ("max(abs(T - mean(T)) * loss)", 50),
        ("min(max(T), loss + 1, 12) + max(min(T), -1)", 10),
        ("sqrt(exp(log(16))) * log10(loss)", 4),
        ("max(norm(3 * T, 4 * T))", 50),
        ("mean(T, z=0.55)", 3.2),
        ("mean(T, z=end) - max(T, z=start)", 7),
        ("share(T > 1)", 1 - 1 / 32),
        ("share(T <= 3, z=(0, 1))", 0.5),
        ("share(1 < T < 5)", 0.5 - 1 / 32),
        ("volume(T > 5)", 1),
        ("median(T)", 5),
        ("percentile(T, 75)", 7),
        ("percentile(T, 100)", 10),
        ("argmax(T, y) + argmin((T - 2*lambda*z - 0.5)^2, x)", 2.25),
    ],
)
def test_values_are_exact_for_a_linear_field(text, expected):
    assert value(text) == pytest.approx(expected, abs=1e-9)


def test_deviation_is_weighted_by_area():
    assert value("std(T)") == pytest.approx(2 * np.sqrt(1 / 12 + 16 / 12), rel=0.005)


def test_a_box_counts_only_the_part_of_each_cell_that_it_covers():
    scattered = np.random.default_rng(0).random((3000, 2)) * [1, 2]
    for study in STUDY, study_on(scattered):
        assert value("integral(T, z=(0.33, 0.97))", study) == pytest.approx(2 * 0.64 * 1.8, rel=0.02)


def test_masked_points_are_left_out():
    field = np.where(np.arange(5) == 4, np.nan, X[:, :1] * np.arange(5))
    study = ff.Study.from_arrays([X], {"T": [field]})
    assert (value("max(T)", study), value("mean(T)", study)) == (6, 3)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("mean(T) * lambda", "W/m²"),
        ("mean(T) * 2[m] * lambda", "W/m"),
        ("mean(T) / 2 [m^-2]", "A"),
        ("integral(T)", "A"),
        ("`flow rate` / mean(T)", "kg/(s·A)"),
        ("abs(loss - lambda)^2", "V²"),
        ("max(T) - 350", "A/m²"),
        ("std(T) / mean(T)", ""),
        ("mean(T) / 1e4", ""),
        ("mean(T) * µ", ""),
        ("mean(T) + lambda", ""),
        ("integral(T * lambda)", "W"),
        ("mean(T * x)", "A/m"),
        ("sqrt(mean(T^2))", "A/m²"),
        ("max(norm(T, T))", "A/m²"),
        ("max(loss, lambda, 3)", "V"),
        ("percentile(T, 5)", "A/m²"),
        ("volume(T > 3)", "m²"),
        ("argmax(T, x)", "m"),
        ("share(T > 3)", ""),
        ("log(loss)", ""),
    ],
)
def test_units_are_derived_or_left_blank(text, unit):
    assert Quantity.of(text, STUDY).unit == unit


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("T", r"mean\(T\)"),
        ("mean(t)", "Did you mean T"),
        ("flow rate * 2", "back-quotes"),
        ("sin(lambda)", "no function called 'sin'"),
        ("sqrt(T) - 273", "within those brackets"),
        ("avg(T)", r"Write mean\(T\)"),
        ("percentil(T, 5)", "Did you mean percentile"),
        ("percentile(T, 0.95)", "write 95"),
        ("percentile(T)", r"percentile\(T, 95\)"),
        ("share(T, 3)", r"share\(T > 350\)"),
        ("share(T == 3)", "compares with > or <"),
        ("share(loss > 3)", "needs a field"),
        ("share(5 < T < 3)", "range of numbers"),
        ("argmax(T)", r"argmax\(T, x\)"),
        ("first_time(max(T) > 3)", "reduction of a series"),
        ("duration(T)", "does not"),
        ("norm(T)", "takes a vector"),
        ("max(T, part=fin)", "names no parts"),
        ("max(T, boundary=wall)", "write part="),
        ("mean(x)", "no input or output called 'x'"),
        ("log(-1) * loss", "no finite number"),
        ("1,5 * loss", "decimals with a point"),
        ("loss / 0", "division by zero"),
        ("loss / 0[m]", "division by zero"),
        ("loss - 3[mV]", "never converted"),
        ("loss - 2 * 3[mV]", "never converted"),
        ("at(T, x=0.5[mm], z=1)", "never converted"),
        ("9^9^9^9", "no finite number"),
        ("at(T, x=5, z=1)", "x from 0 to 1 m"),
        ("at(T, x=0.5)", "needs a value of z"),
        ("mean(T, r=(0, 1))", "no coordinate 'r'"),
        ("mean(T, x=(2, 3))", "holds no point"),
        ("integral(T, z=1)", "needs a range"),
        ("std(loss)", "single number"),
        ("max(T) <= 3", "among the constraints"),
        ("__import__('os')", "no meaning"),
        ("loss.real", "no meaning"),
        ("loss[0]", "use only"),
        ("-" * 900 + "loss", "Shorten|whole expression"),
        ("loss+" * 300 + "1", "1,000 characters"),
        ("", "names an input"),
    ],
)
def test_mistakes_name_the_remedy(text, remedy):
    with pytest.raises(ff.FinefieldError, match=remedy):
        Quantity.of(text, STUDY)


def test_a_limit_with_a_unit_is_refused_since_it_would_not_be_converted():
    with pytest.raises(ff.FinefieldError, match="never converted"):
        Constraint.of("loss <= 300[mV]", STUDY)


PIECES = ["share(", "max(", "argmax(", "first_time(", "norm(", "percentile(", "part=", "end", "x", '"']
PIECES += ["2[m]", "mean(", "at(", "abs(", "T", "loss", "µ", "x=", "z=", "0.5", "1e308", "**", "<=", *"()[],+-*/^`=> ."]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=20, max_size=20))
def test_any_text_is_read_or_refused_plainly(texts):
    for text in texts:
        with contextlib.suppress(ff.FinefieldError):
            assert Quantity.of(text, STUDY).from_fields(X, STUDY.levels[0].values).shape == (3,)
        with contextlib.suppress(ff.FinefieldError):
            assert all(np.isfinite(constraint.limit) for constraint in Constraint.of(text, STUDY))


@given(st.text("a `<>(é1.\\'", min_size=1, max_size=6).filter(lambda name: name == name.strip()))
def test_any_name_can_be_quoted(name):
    study = ff.Study.from_arrays([X], {name: [X]})
    assert [value(text, study) for text in usual_quantities(study)] == pytest.approx([10 / 3, 5, 2])
    assert Constraint.of(f"max({quote(name)}) < 7", study)[0].limit == 7


def test_inputs_and_outputs_keep_names_that_the_language_uses():
    fields = {"log": [X], "norm": [X[:, 0]], "share": [2 * X]}
    study = ff.Study.from_arrays([X], fields, {"log": [[0, 1, 2]], "share": [[0, 1, 2]]}, ["time", "x", "end"])
    assert value("max(log) + log(norm / time) + end + max(share * time) + max(x)", study) == 5 + 0 + 5 + 20 + 3
    assert (value("max(log * `x`)", study), value("max(log * coordinate(x))", study)) == (15, 10)
    with pytest.raises(ff.FinefieldError, match="names a coordinate as well"):
        Quantity.of("max(log * x)", study)


def test_constraints_read_either_way_round():
    low, high = Constraint.of("1 + 1 < mean(T) ≤ 8", STUDY)
    assert (low.text, low.quantity.text, low.limit, low.upper) == ("1 + 1 <= mean(T)", "mean(T)", 2, False)
    assert high.margin(np.array([5.0, 9.0])).tolist() == [3, -1]
    (share,) = Constraint.of("share(T > 5) <= 0.1", STUDY)
    assert (share.quantity.text, share.limit) == ("share(T > 5)", 0.1)
    (both,) = Constraint.of("loss >= lambda + µ", STUDY)
    assert both.margin(value(both.quantity.text)) == 3
    for text, remedy in ("loss", "needs a limit"), ("loss == 3", "Give a range"), ("1 < 2", "two numbers"):
        with pytest.raises(ff.FinefieldError, match=remedy):
            Constraint.of(text, STUDY)
