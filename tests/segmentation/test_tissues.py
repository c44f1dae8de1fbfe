import numpy as np
import pytest
from scipy import ndimage

from cogvox.segmentation.template import MNI, load_template
from cogvox.segmentation.tissues import classify, warped_priors
from tests.segmentation.heads import STILL, aligned_head, dice, shading, true_labels


@pytest.fixture(scope="module")
def priors():
    return warped_priors(STILL)


def test_tissues_and_bias_are_recovered_where_the_priors_are_off(priors):
    labels = np.roll(true_labels(), 2, axis=1) * (load_template().depth > 0)
    found = classify(aligned_head(labels) * shading(MNI.shape), priors)
    assert dice(priors.argmax(axis=0) == 1, labels == 1) < 0.85
    assert dice(found.probabilities[1] > 0.5, labels == 1) > 0.97
    white = found.corrected[labels == 2]
    assert white.std() / white.mean() < 0.05  # the noise alone gives 0.04
    assert not found.probabilities[:, load_template().depth < -3].any()


def test_marrow_across_a_gap_of_fluid_is_not_cortex(priors):
    depth = load_template().depth
    marrow = (depth > 0) & (depth < 3) & (np.arange(MNI.shape[2]) > 85)
    labels = np.where(marrow, 1, true_labels() * (depth > 7))
    assert classify(aligned_head(labels), priors).probabilities[1, marrow].mean() < 0.01


def test_wide_ventricles_are_fluid_where_the_template_has_white_matter(priors):
    labels = true_labels()
    deep = load_template().depth > 25
    widened = ndimage.binary_dilation(deep & (labels == 0), iterations=5) & (labels == 2)
    found = classify(aligned_head(labels * ~widened), priors)
    assert widened.sum() > 10_000
    assert found.probabilities[0, widened].mean() > 0.98
