import nibabel as nib
import numpy as np
import pytest
from nilearn import image as nilearn_image
from scipy.spatial.transform import Rotation

from cogvox.errors import InputError
from cogvox.imaging.grid import Grid, Volume
from cogvox.imaging.resampling import resampled_grid, smooth_and_resample
from tests.imaging.maps import AFFINE, SHAPE, grey_matter


def assert_matches_nilearn(image, fwhm, voxel_size):
    volume = Volume.from_stored(image.get_fdata(), image.affine)
    ours = smooth_and_resample(volume, smoothing_fwhm=fwhm, voxel_size=voxel_size)
    grid = resampled_grid(volume.grid, voxel_size)
    smoothed = nilearn_image.smooth_img(image, fwhm or None)
    theirs = nilearn_image.resample_img(smoothed, grid.affine, grid.shape, clip=False).get_fdata()
    inner = np.s_[1:-1, 1:-1, 1:-1]  # on the very edge, rounding decides whether nilearn gives 0
    assert theirs[inner].max() > 0.3
    np.testing.assert_allclose(ours[inner], theirs[inner], atol=1e-4)


@pytest.mark.parametrize(("fwhm", "voxel_size"), [(8, 6), (8, None), (0, 5), (6, 3), (0, None)])
@pytest.mark.parametrize("degrees", [(0, 0, 0), (10, -5, 20), (100, 0, 180)])
def test_agrees_with_nilearn_on_upright_and_oblique_grids(fwhm, voxel_size, degrees):
    rotation = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    affine = nib.affines.from_matvec(rotation * [-3, 4, 5], [30, -40, -20])
    assert_matches_nilearn(nib.Nifti1Image(grey_matter(0), affine), fwhm, voxel_size)


@pytest.mark.parametrize("pattern", ["aomic/vbm/*/*_mod.nii.gz", "oasis1/gm/*.nii.gz"])
def test_agrees_with_nilearn_on_real_maps(real_data, pattern):
    assert_matches_nilearn(nib.load(min(real_data.glob(pattern))), 8, 4)


def test_rounding_in_the_affine_does_not_change_the_shape():
    shapes = {resampled_grid(Grid(SHAPE, AFFINE * scale), 4).shape for scale in (0.9999, 1, 1.0001)}
    assert shapes == {SHAPE}


def test_an_enormous_target_grid_is_refused():
    with pytest.raises(InputError, match="beyond the limit"):
        resampled_grid(Grid((200, 200, 200), AFFINE), 0.5)
