"""The screening point: how many can be reassured without missing a single converter."""

import numpy as np
from numpy.typing import ArrayLike

from cogvox.errors import InputError
from cogvox.validation.metrics import classification_rates


def screening_point(y: ArrayLike, score: ArrayLike) -> dict[str, float]:
    """The highest `cut` at which `score >= cut` finds every positive, and the rates there.

    The cut is chosen on the people it is judged on, as in Clark et al. (2016), so new people will
    not reach 100% sensitivity at it.
    """
    y, score = np.asarray(y), np.asarray(score)
    if not (y == 1).any():
        raise InputError("A screening point needs at least one positive; there is none.")
    cut = float(score[y == 1].min())
    return {"cut": cut, **classification_rates(y, score >= cut)}
