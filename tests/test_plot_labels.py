import html

import numpy as np

import finefield as ff
from finefield.plots import front, theme


def test_a_long_title_is_broken_into_lines_and_stays_text():
    name = "mean(<b>anode</b> current) * 0.0001[m] * voltage"
    lines = theme.label(name, "W/m²", width=30).split("<br>")
    assert len(lines) == 2 and not any("<" in line for line in lines)
    assert html.unescape(" ".join(lines)) == f"{name} (W/m²)"


def test_parallel_axes_of_inputs_span_their_ranges(plate_emulator):
    result = ff.optimize(plate_emulator, "a", "max(F)", bounds={"a": (2, 2.1)}, evaluations=300)
    a = plate_emulator.study.inputs[0]
    lines = front.parallel_figure(result, inputs=[a]).data[0]
    heights = [y for x, y in zip(lines.x, lines.y, strict=True) if x == 0]
    np.testing.assert_allclose(heights, (result.table["a"] - a.low) / (a.high - a.low))
