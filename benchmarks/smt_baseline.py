"""SMT's multi-fidelity kriging, with default settings, on each shared principal component of a field."""

import time
import warnings

import numpy as np
from smt.applications.mfk import MFK

import finefield as ff


def predict(study: ff.Study, x: np.ndarray, counts: tuple[int, ...]) -> dict[int, tuple[np.ndarray, np.ndarray, float]]:
    """For each number of components: the mean, the deviation, and the processor time taken to get them."""
    start = time.process_time()
    coarse, fine = study.levels
    low = (coarse.meshes["y"].interpolation(fine.meshes["y"].points) @ coarse.values["y"].T).T
    both = np.vstack([low, fine.values["y"]])
    centre = both.mean(axis=0)
    vectors = np.linalg.svd(both - centre, full_matrices=False)[2]
    mean, variance, results = np.tile(centre, (len(x), 1)), 0.0, {}
    for count, vector in enumerate(vectors[: max(counts)], 1):
        model, scores = MFK(print_global=False), (both - centre) @ vector
        model.set_training_values(coarse.inputs, scores[: len(low)], name=0)
        model.set_training_values(fine.inputs, scores[len(low) :])
        with warnings.catch_warnings(action="ignore"):
            model.train()
        mean = mean + model.predict_values(x) * vector
        variance = variance + model.predict_variances(x).clip(min=0) * vector**2
        if count in counts:
            results[count] = mean, np.sqrt(variance), time.process_time() - start
    return results
