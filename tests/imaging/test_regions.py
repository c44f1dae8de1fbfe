import numpy as np
import pytest
import xarray as xr

from cogvox.errors import InputError
from cogvox.imaging.grid import Grid
from cogvox.imaging.regions import UNLABELLED, peak_clusters, region_table
from cogvox.imaging.space import VoxelSpace
from cogvox.models.elastic_net import ElasticNetRegressor
from cogvox.storage.images.atlas import read_atlas
from cogvox.storage.images.maps import read_features
from cogvox.study.analysis import Atlas
from cogvox.study.cohort import Scan
from cogvox.synthetic.brains import Brains
from cogvox.synthetic.cohort import synthetic_cohort
from tests.imaging.maps import AFFINE, SHAPE, save

SPACE = VoxelSpace(Grid(SHAPE, AFFINE), np.ones(SHAPE, bool))
NAMES = {2001: "Left side", 2002: "Right side", 7: "Speck"}


def importance(weight, pattern):
    size = np.abs(weight)
    variables = {"weight": weight, "magnitude": size, "pattern": pattern, "selection": size * 10}
    variables |= {"magnitude_low": size / 2, "magnitude_high": size * 2}
    return xr.Dataset({name: ("voxel", values.ravel()) for name, values in variables.items()})


@pytest.fixture
def planted():
    weight, pattern = np.zeros((2, *SHAPE))
    weight[2, 3, 4:7] = -0.05, -0.02, -0.005
    weight[15, 3, 4], weight[15, 3, 17] = 0.03, 0.09
    pattern[15, 10, 10] = 1
    return importance(weight, pattern)


@pytest.fixture
def image(tmp_path):
    """Twice as fine as the features, stored right to left, with one region between their voxels."""
    labels = np.zeros((40, 48, 36), np.int16)
    labels[:20, :, :30], labels[20:, :, :30], labels[1, 1, 1] = 2001, 2002, 7
    return str(save(tmp_path / "atlas.nii.gz", labels, AFFINE * [0.5, 0.5, 0.5, 1], axes="LAS"))


def test_regions_are_mapped_by_value_and_empty_ones_kept(image, planted):
    atlas = read_atlas(Atlas(image=image))
    table = region_table(SPACE, planted, atlas, rank_by="magnitude")
    assert table["region"].tolist() == ["label 2001", "label 2002", "label 7", UNLABELLED]
    assert table["voxels"].tolist() == [3600, 3600, 0, 1440]
    assert table.iloc[0, 3:].tolist() == [2, 0.05, 0.025, 0.1, 0.5, 0, -1, -30, -38, -14]
    assert region_table(SPACE, planted, atlas, rank_by="pattern")["label"][0] == 2002


def test_clusters_have_the_columns_of_regions(image, planted):
    table = peak_clusters(SPACE, planted, rank_by="magnitude")
    assert table[["voxels", "magnitude", "sign", "x"]].values.tolist() == [
        [1, 0.09, 1, 22],
        [2, 0.05, -1, -30],
        [1, 0.03, 1, 22],
    ]
    regions = region_table(SPACE, planted, read_atlas(Atlas(image=image)), rank_by="pattern")
    nothing = peak_clusters(SPACE, 0 * planted, rank_by="pattern")
    assert list(table) == list(regions) == list(nothing) and nothing.empty


@pytest.mark.parametrize(
    "text",
    [
        "1 Left side 2001\r\n2 Right side 2002\r\n3 Speck 7\r\n\r\n",
        "2001 Left side\n2002 Right side\n7 Speck",
        "FAG\tLeft side\t2001\nFAD\tRight side\t2002\nS\tSpeck\t7\n",
        "index\tcolor\tname\n2001\t#ff0000ff\tLeft side\n2002\t#0ff00ff\tRight side\n7\t\tSpeck\n",
        "\ufeffName;ID\nBackground;0\nSpeck;7\nLeft side;2001\nRight side;2002\n",
        '"","label","value"\n"1","Left side",2001\n"2","Right side",2002\n"3","Speck",7\n',
        "# A colour table\n0 Unknown 0 0 0 0\n7  Speck 1 2 3 0\n"
        "2001 Left side  9 9 9 0\n2002 Right side 8 8 8 0\n",
    ],
)
def test_label_files_read_alike(image, tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    assert read_atlas(Atlas(image=image, labels=str(tmp_path / "labels.txt"))).names == NAMES


@pytest.mark.parametrize(
    ("text", "reason"),
    [("2001 Left\n2002 Right\n", "no name for 1 .* such as 7"), ("Left\nRight\n", "its number")],
)
def test_labels_that_do_not_fit_are_refused(image, tmp_path, text, reason):
    (tmp_path / "labels.txt").write_text(text)
    with pytest.raises(InputError, match=reason):
        read_atlas(Atlas(image=image, labels=str(tmp_path / "labels.txt")))


def test_a_probability_map_is_no_atlas(tmp_path):
    path = save(tmp_path / "p.nii", np.random.default_rng(0).random(SHAPE))
    with pytest.raises(InputError, match="whole number"):
        read_atlas(Atlas(image=str(path)))


@pytest.mark.parametrize("axes", ["RAS", "LAS"])
def test_planted_atrophy_is_found_in_the_left_hippocampus(real_data, tmp_path, axes):
    cohort, brains = synthetic_cohort(people=150), Brains(voxel_size=4)
    brain = brains.template > 0.1
    raw = VoxelSpace(Grid(brain.shape, brains.affine), brain)
    maps = cohort.grey_matter(brains, brain, signal=2, left_hippocampus_only=True)
    space = VoxelSpace(raw.source, brain, smoothing_fwhm=8)
    paths = (save(tmp_path / "map.nii", raw.unmask(row), raw.affine, axes=axes) for row in maps)
    features = np.array([read_features(Scan(str(path)), space) for path in paths])
    score = cohort.table["RAVLT_immediate"].to_numpy()
    model = ElasticNetRegressor(cv=3).fit(features, score)
    spread = features.std(axis=0)
    pattern = (features - features.mean(axis=0)).T @ model.predict(features) / spread
    found = importance(model.coef_ * spread / score.std(), pattern)
    folder = real_data / "atlas"
    aal = read_atlas(Atlas(image=f"{folder}/aal.nii.gz", labels=f"{folder}/aal.nii.txt"))
    for rank_by in ("magnitude", "pattern"):
        table = region_table(space, found, aal, rank_by=rank_by)
        assert table.loc[0, ["label", "region", "sign"]].tolist() == [37, "Hippocampus_L", 1]
        assert len(table) == 116 + 1
