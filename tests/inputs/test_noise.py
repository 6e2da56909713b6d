"""Known noise, against closed forms, scikit-learn and the truth behind noisy runs."""

import json

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import qmc
from sklearn import gaussian_process as gp

import finefield as ff
from finefield import changes
from finefield.advice.lookahead import Lookahead
from finefield.changes.declarations import declared_as_before
from finefield.cli import main
from finefield.io.project import read
from finefield.numerics.fitting import train
from finefield.numerics.likelihood import KernelFamily, KnownNoise, Likelihood, TermSpec
from finefield.study.noise import Noise

S = np.linspace(0, 1, 30)
NEW = np.random.default_rng(99).random((200, 2))


def scalar(x):
    return np.sin(4 * x[:, 0]) + x[:, 1] ** 2 + x[:, 0] * x[:, 1]


def field(x):
    return np.sin(3 * x[:, :1] + 2 * S) + x[:, 1:] ** 2 * S + 0.5 * x[:, :1] * np.cos(5 * S)


def noisy(truth, seed, repeated=0, size=0.1, **options):
    x = qmc.LatinHypercube(2, rng=seed).random(30)
    x = np.vstack([x, x[:repeated], x[:repeated]])
    y = truth(x) + np.random.default_rng(seed).normal(0, size, truth(x).shape)
    return ff.Study.from_arrays([x], {"y": [y]}, **options)


@pytest.mark.parametrize("dof", [np.inf, 3])
def test_the_gradient_equals_finite_differences(dof):
    rng = np.random.default_rng(0)
    family, known = KernelFamily([TermSpec("matern52", [0, 1])], tilt=2), KnownNoise(0.1 + rng.random(10), dof)
    loss = Likelihood(family, rng.random((10, 2)), rng.normal(size=(10, 3)), rng.normal(size=(10, 3)), None, known)
    vector = loss.pack({"nugget": np.array([-3.0])}) + 0.3 * rng.normal(size=len(loss.mean))
    assert loss(vector)[1] == pytest.approx(approx_fprime(vector, lambda v: loss(v)[0], 1e-7), abs=1e-4)


def test_a_process_with_known_noise_agrees_with_scikit_learn():
    rng = np.random.default_rng(1)
    x, variances = rng.random((80, 2)), np.resize([0.2**2, 0.05**2], 80)
    y = scalar(x) + rng.normal(0, np.sqrt(variances))
    kernel = gp.kernels.ConstantKernel() * gp.kernels.RBF([0.5, 0.5]) + gp.kernels.ConstantKernel(1e4, "fixed")
    mean, std = gp.GaussianProcessRegressor(kernel, alpha=variances).fit(x, y).predict(NEW, return_std=True)
    process = train(KernelFamily([TermSpec("sqexp", [0, 1])]), x, y[:, None], known=KnownNoise(variances)).process
    assert np.abs(process.mean(NEW)[:, 0] - mean).max() < 0.3 * std.mean()
    assert np.sqrt(process.variance(NEW) * variances[0] / process.known[0]) == pytest.approx(std, rel=0.1)


def test_the_variance_of_a_median_agrees_with_sampling():
    draws, counts = np.random.default_rng(0).normal(0, 2, (40_000, 9)), np.arange(1, 10)
    sampled = [np.median(draws[:, :count], axis=1).var() for count in counts]
    assert Noise(2, np.inf, counts).variances == pytest.approx(sampled, rel=0.04)


def test_repeats_give_the_pooled_deviation_and_copies_count_once():
    study = ff.Study.from_arrays([[0, 0, 0, 1, 1, 2, 2, 3]], {"y": [[1, 2, 3, 5, 7, 9, 9, 12]]}, units={"y": "K"})
    noise = study.noise("y")
    assert (noise.deviation, noise.dof, noise.counts.tolist()) == (pytest.approx(np.sqrt(4 / 3)), 3, [3, 2, 1, 1])
    assert "Level 'fine': the noise of 'y' is about 1.2 K, from 3 repeats." in [note.text for note in study.notes]
    assert study.with_noise({"y": 0}).noise("y") is None
    assert [note.kind for note in study.with_noise({"y": 1}).notes if note.kind != "hint"] == ["noise"]


@pytest.mark.parametrize(("truth", "method", "repeated"), [(scalar, "auto", 0), (field, "auto", 5), (field, "rna", 0)])
def test_intervals_hold_the_true_value_and_leave_the_noise_out(truth, method, repeated):
    found = []
    for seed in range(6):
        study = noisy(truth, seed, repeated, noise=None if repeated else {"y": 0.1})
        prediction = ff.fit(study, method).predict(NEW)["y"]
        low, high = prediction.interval(0.9)
        found.append([np.mean((low < truth(NEW)) & (truth(NEW) < high)), np.median(high - low) / 2])
    covered, width = np.mean(found, axis=0)
    assert 0.85 < covered < 0.985
    assert width < 1.645 * 0.1


def test_a_design_that_was_repeated_counts_for_more():
    x = np.r_[np.linspace(0, 1, 9), [0.25] * 24]
    y = 3 * np.sin(8 * x) + np.random.default_rng(0).normal(0, 0.3, len(x))
    std = ff.fit(ff.Study.from_arrays([x], {"y": [y]}, noise={"y": 0.3}), "rna").predict([[0.25], [0.75]])["y"].std
    assert 0.2 < std[0] / std[1] < 0.4  # a median of 25 has a quarter of one run's deviation


def test_one_bad_repeat_does_not_blur_a_smooth_study():
    study = noisy(scalar, 0, size=0)
    design = study.levels[0].inputs[[0, 0]]
    again = study.with_runs(0, design, {"y": scalar(design) + np.array([0, 0.5])})
    assert again.noise("y").deviation > 0.3
    emulator = ff.fit(again, "rna")
    assert np.std(emulator.predict(NEW)["y"].mean - scalar(NEW)) < 0.01
    assert emulator.models["y"].noise < 0.1  # or validation would forgive any error


def test_noise_is_in_the_outputs_unit_even_in_logarithms():
    def decades(x):
        return 10 ** (1 + 3 * x[:, 0] + 0.3 * np.sin(3 * x[:, 1]))

    predictions = []
    for unit in (1, 1000):
        study = noisy(lambda x, unit=unit: unit * decades(x), 0, size=2 * unit, noise={"y": 2 * unit})
        emulator = ff.fit(study, "rna")
        predictions.append(np.array(emulator.predict(NEW)["y"].interval()) / unit)
    (low, high), other = predictions
    assert emulator.models["y"].logarithmic and other == pytest.approx(predictions[0], rel=1e-4)
    assert np.mean((low < decades(NEW)) & (decades(NEW) < high)) > 0.85


def test_validation_allows_for_the_noise_of_the_runs_that_it_scores():
    x = NEW[:40]
    study = noisy(field, 0, noise={"y": 0.1}).with_test(
        x, {"y": field(x) + np.random.default_rng(1).normal(0, 0.1, (40, 30))}
    )
    assert 92 < ff.validate(study, "rna").table.iloc[0]["coverage_percent"] < 99


def test_advice_knows_that_a_noisy_run_teaches_less():
    emulator = ff.fit(noisy(scalar, 0, noise={"y": 0.1}), "rna")
    lookahead, variance = Lookahead(emulator, ["y"], NEW, NEW[:1]), emulator.predict(NEW[:1])["y"].std[0] ** 2
    before = lookahead.variance()[-1]
    lookahead.add(0, len(NEW))
    assert lookahead.variance()[-1] / before == pytest.approx(0.1**2 / (0.1**2 + variance), rel=0.02)


def test_a_method_that_cannot_use_it_says_so():
    assert "does not use what is known of the noise in 'y'" in " ".join(
        ff.fit(noisy(field, 0, noise={"y": 0.1}), "sc").notes
    )


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ({"z": 1}, "names 'z'"),
        ({"y": 1}, "each of the 2 levels"),
        ({"y": {"rig": 1}}, "no level 'rig'"),
        ({"y": [None, -1]}, "standard deviation"),
        ({"y": [None, "5%"]}, "standard deviation"),
        ({"y": [None, np.nan]}, "standard deviation"),
        (0.5, "must be a dict"),
    ],
)
def test_bad_noise_is_refused(noise, message):
    with pytest.raises(ff.FinefieldError, match=message):
        ff.Study.from_arrays([NEW[:9], NEW[:4]], {"y": [scalar(NEW[:9]), scalar(NEW[:4])]}, noise=noise)


def test_it_is_kept_through_the_command_renaming_reading_again_and_undoing(tmp_path, capsys):
    path, plain = str(tmp_path / "p.h5"), noisy(scalar, 0)
    ff.save(ff.fit(plain, "rna"), path)
    assert main(["noise", path, "--set", "y=0.1", "--json"]) == 0
    stated = [{"level": "fine", "output": "y", "deviation": 0.1, "stated": True}]
    assert json.loads(capsys.readouterr().out) == {"noise": stated, "out_of_date": ["rna"]}
    assert main(["fit", path, "-m", "rna"]) == 0 and ff.load(path).models["y"].noise == 0.1
    assert declared_as_before(read(path).study, plain).noise("y").deviation == 0.1
    renamed = changes.correct(read(path), {"y": "T"}, {}, {"fine": "rig"})
    assert renamed.study.noise("T").deviation == 0.1 and not renamed.out_of_date(renamed.emulator("rna"))
    assert changes.undo(read(path)).study.noise("y") is None
    assert main(["noise", path, "--set", "y=auto"]) == 0 and read(path).study.fingerprint == plain.fingerprint
