from dataclasses import replace

import numpy as np

import finefield as ff
from finefield.io import project as files
from finefield.ui.provenance import changed, digests


def test_sources_are_the_same_after_saving_and_name_what_changed(plate_emulator, tmp_path):
    problem = ff.optimize(plate_emulator, "a", subject_to="max(F) <= 327", evaluations=300).problem
    then = {"the emulator": plate_emulator, "the ranges": {"a": (0, 2), "b": (1, 3)}, "the problem": problem}
    project = files.Project().with_emulator(plate_emulator).with_result("answer", "last", 1, None, digests(then))
    files.update(tmp_path / "a.h5", lambda _: project)
    again = files.read(tmp_path / "a.h5", fresh=True)
    recorded = again.saved("answer")["last"].made_from

    same = then | {"the emulator": again.emulator(), "the ranges": {"b": np.array([1.0, 3.0]), "a": [-0.0, 2.0]}}
    assert changed(recorded, digests(same)) == []
    for name, other in [
        ("the emulator", replace(plate_emulator, seed=1)),
        ("the emulator", replace(plate_emulator, method="lar")),
        ("the ranges", {"a": (0, 2 + 1e-12), "b": (1, 3)}),
        ("the problem", replace(problem, subject_to=("max(F) <= 320",))),
    ]:
        assert changed(recorded, digests(then | {name: other})) == [name]
