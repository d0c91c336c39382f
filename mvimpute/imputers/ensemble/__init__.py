"""Our own imputer: a blend of Gaussian conditionals, from global to gene by gene, with error bars.

Known values are hidden, all members predict them, and a regression learns how far to trust each member
in which kind of cell. Under a detection limit the values are hidden the way the gaps fall, so the same
regression also learns how far to lower the estimates.
"""

from dataclasses import replace

import numpy as np

from mvimpute.imputers.base import Estimates, along_shorter_side
from mvimpute.imputers.ensemble.blend import Blend
from mvimpute.imputers.ensemble.panel import Opinions, consult, first_pass
from mvimpute.imputers.ensemble.parts import MOST_GENES_WHOLE, similar_parts
from mvimpute.numerics import detection
from mvimpute.numerics.error_bars import holdouts
from mvimpute.numerics.incomplete import Incomplete
from mvimpute.numerics.progress import progress

_HIDDEN_CELLS = 40_000
_MOST_HOLDOUTS = 5


def auto(data: Incomplete, *, detection_limit: bool = True, rng: np.random.Generator) -> Estimates:
    limit = detection.detection_limit(data.values) if detection_limit else detection.DetectionLimit()
    estimates = _ensemble(data, limit.slope if limit.detected else 0.0, rng)
    found = {"corrected": limit.detected, "slope": limit.slope, "slope_z": limit.z}
    return replace(estimates, resolved=estimates.resolved | found)


def ensemble(data: Incomplete, *, rng: np.random.Generator) -> Estimates:
    return _ensemble(data, 0.0, rng)


def _ensemble(data: Incomplete, slope: float, rng: np.random.Generator) -> Estimates:
    if data.n_rows <= MOST_GENES_WHOLE:
        return along_shorter_side(data, lambda tall: _blended(tall, slope, rng))
    parts, members = similar_parts(data), []
    values, sd = np.full(len(data.cells), np.nan), np.full(len(data.cells), np.nan)
    for rows in progress(parts, "Imputing"):
        part = Incomplete(data.values[rows])
        if part.cells.size:
            found = _blended(part, slope, rng)
            gaps = np.arange(len(part.cells)) + (data.starts[rows] - part.starts[:-1])[part.rows]
            values[gaps], sd[gaps], members = found.values, found.sd, found.resolved["members"]
    return Estimates(values, sd, {"members": members, "n_parts": len(parts)})


def _blended(data: Incomplete, slope: float, rng: np.random.Generator) -> Estimates:
    trials = holdouts(data, _HIDDEN_CELLS, _MOST_HOLDOUTS, slope, rng)
    known, earlier = [], None
    for trial in progress(trials, "Weighing the members"):
        first = first_pass(trial.data, slope)
        known.append(consult(first, trial.rows, slope, rng)[1].take(trial.hidden))
        if len(trials) == 1:
            earlier = np.delete(first.fill, trial.hidden)
    members, opinions = consult(first_pass(data, slope, earlier), data.incomplete_rows, slope, rng)
    if not trials:
        return Estimates(opinions.anchor, opinions.sd, {"members": members[:1]})
    hidden = Opinions(*map(np.concatenate, zip(*known, strict=True)))
    blend = Blend.fit(hidden, np.concatenate([trial.truth for trial in trials]))
    return Estimates(*blend(opinions), resolved={"members": members})
