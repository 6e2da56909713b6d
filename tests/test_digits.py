import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import finefield as ff
from finefield.digits import beside, column_digits, counted, exact, shown, span, together
from finefield.errors import FinefieldError
from finefield.examples.blade.simulator import MESHABLE
from finefield.io.formats.typed import read_number
from finefield.io.importing.overview import input_table, output_table
from finefield.plots.fields import field_figure
from finefield.runners.simulators import BuiltIn
from finefield.ui.data.summary import headline

NUMBERS = st.floats(-1e30, 1e30).filter(lambda value: value == 0 or abs(value) > 1e-30)


def test_numbers_are_written_as_people_write_them():
    assert span(100031.21, 100033.97, "Pa") == "100031.2 to 100034 Pa"
    assert [shown(value) for value in (100034.4, 2.8e7, 1.23456e-7, -0.0)] == ["100034", "2.8e7", "1.2346e-7", "0"]
    assert (exact(0.1 + 0.2), exact(1e9), together([3e-17, 2])) == ("0.3", "1e9", ["0", "2"])
    assert together([300, 300 + 6e-14]) == ["300", "300"]
    assert (beside(6e-14, 300), beside(6e-14, 3e-13)) == (0, 6e-14)
    assert column_digits([100031.21, 100031.97]) == 10


@given(NUMBERS, st.floats(-11, 2))
def test_two_numbers_that_differ_are_shown_to_differ(value, power):
    assume(value)
    other = value * (1 + 10**power)
    first, second = map(float, together([value, other]))
    assert second - first == pytest.approx(other - value, rel=0.11, abs=0)


@given(NUMBERS)
def test_a_box_reads_back_what_is_put_in_it(value):
    assert read_number(exact(value)) == pytest.approx(value, rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("text", "value"),
    [("1e5", 1e5), (" 2.8E+07 ", 2.8e7), ("1583,6", 1583.6), ("1.234", 1.234), ("1 234,5", 1234.5), ("5 mm", 0.005)],
)
def test_a_typed_number_is_read_as_a_cell_is(text, value):
    assert read_number(text, "m") == value


@pytest.mark.parametrize(
    ("text", "reason"),
    [("1,234", "thousands"), ("5 K", "in m"), ("n/a", "not a number"), ("1+2i", "not a number"), ("1e999", "finite")],
)
def test_what_cannot_be_read_is_refused_in_words(text, reason):
    with pytest.raises(FinefieldError, match=reason):
        read_number(text, "m")


def test_tables_hover_labels_and_advice_keep_their_digits():
    x, s = 100031 + np.linspace(0, 0.3, 6)[:, None], np.mgrid[:4, :4].reshape(2, -1).T
    study = ff.Study.from_arrays([x], {"p": [x + s[:, 0] / 100]}, {"p": [s]})
    assert input_table(study).loc[0, ["From", "To"]].tolist() == ["100031", "100031.3"]
    assert output_table(study).loc[0, ["Least", "Greatest"]].tolist() == ["100031", "100031.33"]
    assert "%{z:.11~g}" in field_figure(study.mesh("p"), x[0] + s[:, 0] / 100, "p").data[0].hovertemplate
    with pytest.raises(FinefieldError, match="A budget of 20000 is too small"):
        ff.suggest(BuiltIn("plate").empty_study().with_costs([1, 1e5]), budget=2e4)


def test_one_run_is_not_plural(curves):
    one = curves.subset([None, [2]])
    assert ff.validate(one, "sc").scored_on == "1 fine run, held out in 1 fold"
    assert headline(one) == "**21** coarse and **1** fine run"
    assert [counted(count, "run") for count in np.array([0, 1, 1200])] == ["0 runs", "1 run", "1,200 runs"]


def test_a_value_just_past_a_limit_is_not_shown_as_the_limit():
    name, (_, high) = next(iter(MESHABLE.items()))
    design = {each.name: each.low for each in BuiltIn("blade").empty_study().inputs} | {name: high + 1e-8}
    with pytest.raises(FinefieldError, match=r"not \d+\.\d*00001\."):
        BuiltIn("blade").solver(design, 0)
