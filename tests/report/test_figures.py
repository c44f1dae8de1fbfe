import base64
import re
from io import BytesIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.image import imread

from cogvox.imaging.grid import Grid
from cogvox.imaging.space import VoxelSpace
from cogvox.report.brains import Layer, slices
from cogvox.report.figures import wrapped
from cogvox.report.predictions import Scatter, observed_against_predicted
from cogvox.report.wording import measure, p_text


def texts(svg):
    return set(ElementTree.fromstring(svg).itertext())


def test_any_label_is_drawn_as_it_is_written():
    groups = pd.Categorical(["_a", "$\\bad{$", "</svg>", "認\x00知"])
    scatter = Scatter("$x$", np.arange(4.0), np.arange(4.0), groups)
    with matplotlib.rc_context({"text.usetex": True}):
        svg = observed_against_predicted([scatter], score="cost in $ or $")
    assert texts(svg) >= {"_a", "$\\bad{$", "</svg>", "認 知", "$x$", "Observed cost in $ or $"}


def test_slices_pass_through_the_peak_with_left_on_the_left():
    affine = np.diag([4.0, 4, 4, 1])
    affine[:3, 3] = -40
    space = VoxelSpace(Grid((21, 21, 21), affine), np.ones((21, 21, 21), bool))
    peak = (space.coordinates() == (-28, 20, -40)).all(axis=1)
    svg = slices(space, np.ones(len(peak)), [Layer("peak", np.where(peak, 1, np.nan))])
    assert texts(svg) >= {"x = -28", "y = 20", "z = -40"}

    picture = imread(BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', svg)[1])))
    first_slice = picture[:, : picture.shape[1] // 5]
    _, columns = np.nonzero(first_slice[..., 0] > first_slice[..., 1] + 0.2)
    assert len(columns) and columns.max() < first_slice.shape[1] / 4


def test_a_long_name_is_wrapped_whole():
    name = "sub-ADNI002S0295_ses-M00_" + "W" * 30
    lines = wrapped(name, 1.5).split("\n")
    assert "".join(lines) == name and len(lines) > 3 and max(map(len, lines)) < 22


def test_small_numbers_keep_their_digits():
    assert [measure(value) for value in (0.0000412, -0.032, 2.816)] == [
        "0.000041",
        "-0.032",
        "2.82",
    ]
    assert [p_text(p) for p in (0.0002, 0.001, 0.0999)] == ["< 0.001", "0.001", "0.10"]
