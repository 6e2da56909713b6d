from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from finefield.plots import pixels
from finefield.plots.fields import comparison_figures, field_figure
from finefield.plots.series import peak_step, same_step
from finefield.study import Mesh, Series


def grid(*counts):
    points = np.array(list(product(*(np.linspace(0, 1, n) for n in counts))))
    return np.random.default_rng(0).permutation(points)


def test_a_grid_is_drawn_exactly_with_x_across_and_z_up():
    mesh = Mesh.of(grid(4, 3), units="mm")
    figure = field_figure(mesh, mesh.points @ [1, 10], "T", "K")
    (image,) = figure.data
    np.testing.assert_allclose(image.z, image.x[None, :] + 10 * image.y[:, None], rtol=1e-6)
    assert image.z.dtype == np.float32
    assert (figure.layout.xaxis.title.text, figure.layout.yaxis.title.text) == ("x (mm)", "z (mm)")
    assert image.colorbar.title.text == "T (K)"


def test_an_unstructured_l_keeps_its_notch():
    points = grid(21, 21)
    points = points[(points < 0.51).any(axis=1)]
    points += np.random.default_rng(1).uniform(-0.003, 0.003, points.shape)
    plane = pixels.lattice(Mesh.of(points), size=30)
    x, z = np.meshgrid(*plane.lines, indexing="ij")
    image = plane.sample(points @ [2, 3])
    assert np.isnan(image[(x > 0.6) & (z > 0.6)]).all()
    body = (np.minimum(x, z) < 0.45) & (np.minimum(x, z) > 0.05) & (np.maximum(x, z) < 0.95)
    np.testing.assert_allclose(image[body], (2 * x + 3 * z)[body])


def test_a_masked_point_is_a_hole_that_does_not_spread():
    mesh = Mesh.of(grid(4, 4))
    mesh = replace(mesh, present=np.arange(16) != 5)
    assert np.isnan(field_figure(mesh, np.ones(16), "T").data[0].z).sum() == 1


def test_a_volume_is_sliced_on_the_x_z_plane_unless_told_otherwise():
    mesh = Mesh.of(grid(4, 5, 3))
    values = mesh.points @ [1, 100, 10]
    (image,) = field_figure(mesh, values, "T").data
    np.testing.assert_allclose(image.z, 50 + image.x[None, :] + 10 * image.y[:, None], rtol=1e-6)
    (image,) = field_figure(mesh, values, "T", cut=pixels.Cut(0, 0.1)).data
    np.testing.assert_allclose(image.z, 0.1 + 100 * image.x[None, :] + 10 * image.y[:, None], rtol=1e-6)


def test_predicted_and_true_share_a_scale_and_the_error_is_centred():
    mesh = Mesh.of(np.insert(grid(3, 3), 1, 7.0, axis=1))
    true = mesh.points[:, 0]
    predicted, actual, error = (figure.data[0] for figure in comparison_figures(mesh, 2 * true + 1, true, "T"))
    assert (predicted.zmin, predicted.zmax) == (actual.zmin, actual.zmax) == (0, 3)
    assert (error.zmin, error.zmax) == (-2, 2)


@pytest.mark.parametrize(
    ("values", "step"),
    [
        ([[0, 1], [0, 3], [0, 2]], 1),
        ([[0, 1], [-3, np.nan], [0, 2]], 2),  # one value is a uniform step
        ([[0, 1], [-3, 0], [0, 2]], 1),
        ([[9, 9], [8, 5], [6, 4]], 1),  # cooling from a uniform start
        ([[9, 0], [9, 3], [9, 5]], 2),  # a wall that is held
        ([[np.nan] * 2] * 3, 2),
    ],
)
def test_a_series_is_drawn_at_its_peak(values, step):
    mesh, flat = Series.over(Mesh.of([0, 1]), [0, 1, 4], unit="s"), np.ravel(values).astype(float)
    assert peak_step(mesh, flat) == step
    figure = field_figure(mesh, flat, "T")
    np.testing.assert_array_equal(figure.data[0].y, values[step])
    assert figure.layout.title.text == f"time = {mesh.times[step]:g} s"
    assert same_step(mesh, step, Series.over(mesh.space, np.arange(9))) == 2 * mesh.times[step]


def test_a_long_curve_is_thinned_without_losing_a_spike():
    values = np.zeros(50_001)
    values[[12_345, 40_001]] = 9, -4
    (curve,) = field_figure(Mesh.numbered(len(values)), values, "T").data
    assert len(curve.y) <= 4002
    assert (curve.y.min(), curve.y.max()) == (-4, 9)


def test_small_changes_on_a_large_offset_survive():
    (curve,) = field_figure(Mesh.numbered(3), 1e5 + np.array([0, 1e-4, 2e-4]), "p").data
    assert np.diff(curve.y) == pytest.approx(1e-4)


def test_a_bent_line_is_drawn_as_points_and_names_stay_text():
    angle = np.linspace(0, 6, 80)
    figure = field_figure(Mesh.of(np.column_stack([np.cos(angle), np.sin(angle)])), angle, "<a href=x>", title="<b>")
    assert len(figure.data[0].marker.color) == 80
    assert "<" not in figure.data[0].marker.colorbar.title.text + figure.layout.title.text
