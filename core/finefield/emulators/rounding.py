"""A large field's basis in as few digits as its band calls for, so that a report is small. `rounding.js` undoes it."""

from dataclasses import replace
from typing import Any

import numpy as np

from finefield.emulators.latent import Latent
from finefield.emulators.model import OutputModel

SHARE = 0.01  # of each point's usual standard deviation: the root-mean-square error that rounding may add
LEAST_NUMBERS = 100_000  # a smaller basis is sent as it is
_OFFSET_GAP = 1e-3  # likewise of the standard deviation
_PER_OCTAVE = 256  # steps of a variance, which is therefore right to 0.14%
_FAINTEST = 1e-12  # of the greatest variance; below it there is only round-off
_MOST_MULTIPLES = 2**23  # past this, single precision is no larger


def rounded(portable: dict[str, Any], latent: Latent, stride: int) -> dict[str, Any]:
    """What `OutputModel.portable` gave, for designs like those of `latent`.

    Each vector becomes whole multiples of its own gap, in units of each point's standard deviation. They are sent as
    their changes over `stride` places, which are small, and so compress well.
    """
    offset, usual = portable["offset"], np.median(latent.parts, axis=0)
    vectors, variance = (np.nan_to_num(portable[key].reshape(len(offset), -1).T) for key in ("vectors", "variance"))
    if vectors.size < LEAST_NUMBERS or not (usual @ variance).any():
        return portable
    least = np.maximum(_FAINTEST * variance.max(axis=1, keepdims=True), np.finfo(float).tiny)
    logarithms = np.rint(_PER_OCTAVE * np.log2(np.maximum(variance, least)))
    deviation = np.sqrt(usual @ 2 ** (logarithms / _PER_OCTAVE))
    gaps = _gaps(latent)
    multiples = np.rint(vectors / deviation / gaps[:, None])
    if np.abs(multiples).max() > _MOST_MULTIPLES:
        return portable
    rounding = {"gaps": gaps, "offsetGap": _OFFSET_GAP, "usual": usual, "perOctave": _PER_OCTAVE, "stride": stride}
    rounding |= {"multiples": _changes(multiples, stride), "logarithms": _changes(logarithms, stride)}
    return portable | {
        "offset": _to_within(offset, _OFFSET_GAP * deviation),
        "vectors": None,
        "variance": None,
        "rounding": rounding,
    }


def shortened(model: OutputModel, latent: Latent) -> OutputModel:
    """The model with its vectors rounded as finely, but still as floats. Their last bits are zeros, which compress."""
    variance = np.nan_to_num(np.median(latent.parts, axis=0) @ model.point_variance)
    if model.vectors.size < LEAST_NUMBERS or not variance.any():
        return model
    deviation = np.sqrt(np.maximum(variance, _FAINTEST * variance.max()))
    vectors = _to_within(model.vectors, _gaps(latent)[:, None] * deviation)
    short = replace(model, offset=_to_within(model.offset, _OFFSET_GAP * deviation), vectors=vectors)
    vars(short)["point_variance"] = roughly(model.point_variance)
    return short


def roughly(variance: np.ndarray) -> np.ndarray:
    """To about 0.1%."""
    fraction, exponent = np.frexp(variance)
    return np.ldexp(_to_within(fraction, 1 / _PER_OCTAVE / 4), exponent)


def _gaps(latent: Latent) -> np.ndarray:
    """(rank,), in standard deviations. Each vector then adds as much error as any other."""
    sizes = np.sqrt(np.mean(latent.mean**2, axis=0))
    return SHARE * np.sqrt(12 / len(sizes)) / np.maximum(sizes, _FAINTEST * sizes.max() or 1)


def _to_within(values: np.ndarray, gap: np.ndarray | float) -> np.ndarray:
    power = 2 ** np.floor(np.log2(gap))
    return np.rint(values / power) * power + 0.0  # with no negative zeros


def _changes(whole: np.ndarray, stride: int) -> np.ndarray:
    """With the sign in the last bit, so that a small change has only zeros in its other bytes."""
    changes = whole.astype(np.int32)
    changes[:, stride:] -= changes[:, :-stride].copy()
    return (changes << 1) ^ (changes >> 31)
