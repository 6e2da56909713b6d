"""Whether a fit pairs the reference's faces with the run's. A rib or a pocket changes no count of holes."""

import numpy as np

from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.records import Fault
from finefield.numerics.morphing.solids.skin import areas, dot, unit, voters
from finefield.numerics.morphing.solids.target import Target
from finefield.numerics.morphing.solids.template import Template

_SAME_WAY = 0.7  # the least cosine between the normals of two faces that answer to each other
_OFF = 0.1  # of a facet's size: how far a flat face may be from its like
_QUORUM = 0.25  # of a face's voters. It is low, since a coarse model may leave out a fillet that takes up the rest.


def unpaired(template: Template, target: Target, points: np.ndarray) -> Fault | None:
    if _extra(template, target, points):
        return Fault("topology", "one of its flat faces has no match in the reference")
    rows = voters(template.faces, np.ones(len(template.faces), dtype=bool))
    asked = template.elements[rows.ravel()]
    middles, normals, _ = asked.frames(points[asked.triangles])
    match = target.match(middles, normals, asked.labels, 8)
    allowed = _OFF * target.sizes[match.elements] + target.sags[match.elements]
    found = (match.cosines > _SAME_WAY) & (np.hypot(match.heights, match.beside) < allowed)
    lacking = template.flat[rows[:, 0]] & (found.reshape(rows.shape).mean(axis=1) < _QUORUM)
    if lacking.any() or _doubled(template, target, points, target.facets[match.elements].reshape(rows.shape)):
        return Fault("topology", "a face of the reference has no match in it")
    return None


def _extra(template: Template, target: Target, points: np.ndarray) -> bool:
    """Whether the run has a flat face that the reference does not lie on."""
    facets, rows = template.skin.facets, voters(target.skin.planes, target.skin.flat)
    if not rows.size:
        return False
    middles, normals, sizes = (each[rows.ravel()] for each in (target.middles, target.normals, target.sizes))
    found, places = simplices.closest(points, facets, middles)
    facing = np.abs(dot(unit(areas(points, facets[found])), normals)) > _SAME_WAY
    close = np.linalg.norm(places - middles, axis=1) < _OFF * sizes
    return bool(((facing & close).reshape(rows.shape).mean(axis=1) < _QUORUM).any())


def _doubled(template: Template, target: Target, points: np.ndarray, matched: np.ndarray) -> bool:
    """Whether two faces cover the same one of the run's, as when two fins close up on one."""
    patches = target.skin.patches(target.skin.creases)
    room = np.bincount(patches, np.linalg.norm(target.skin.areas, axis=1))
    sizes = np.bincount(template.faces, np.linalg.norm(areas(points, template.skin.facets), axis=1))
    votes = patches[matched]
    sure = (votes == votes[:, :1]).all(axis=1)
    covers, covered = (np.bincount(votes[sure, 0], weights, len(room)) for weights in (None, sizes[sure]))
    return bool(((covers > 1) & (covered > 1.5 * room)).any())
