import numpy as np
import pytest
from nibabel.affines import apply_affine

from cogvox.segmentation.pose import find_pose
from cogvox.segmentation.template import MNI, load_template
from tests.segmentation.heads import movement, scanned_head, shading


@pytest.mark.parametrize("degrees", [(0, 0, 0), (40, -12, 25)])
def test_the_brain_is_found_despite_neck_tilt_shading_and_a_far_origin(degrees):
    truth = movement(degrees=degrees, shift=(120, -90, 200), scale=0.93)
    scan = scanned_head(truth)
    scan.values[:] *= shading(scan.grid.shape)
    points = apply_affine(MNI.affine, np.argwhere(load_template().depth > 0)[::100])
    errors = apply_affine(find_pose(scan), points) - apply_affine(truth, points)
    assert np.linalg.norm(errors, axis=1).mean() < 8
