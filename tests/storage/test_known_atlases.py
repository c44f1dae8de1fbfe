"""nilearn's cache is filled here with small synthetic atlases, so nothing is downloaded."""

import socket

import nibabel as nib
import numpy as np
import pytest

from cogvox.errors import InputError
from cogvox.storage.images.atlas import read_atlas
from cogvox.storage.images.known_atlases import fetch_atlas

CENTRES = np.array([[0.0, 0, 0], [2, 0, 0], [4, 0, 0], [6, 0, 0]])


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Any request goes to a proxy on a port of ours, at which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY", "NILEARN_SHARED_DATA"):
            monkeypatch.delenv(name, raising=False)
        for name in ("NILEARN_DATA", "HOME"):
            monkeypatch.setenv(name, str(tmp_path))
        fetch_atlas.cache_clear()
        yield tmp_path
    fetch_atlas.cache_clear()


def write(image, values, names_file, labels):
    image.parent.mkdir(parents=True, exist_ok=True)
    volume = np.tile(np.array(values, np.int16)[:, None, None], (1, 2, 2))
    nib.Nifti1Image(volume, np.diag([2.0, 2, 2, 1])).to_filename(image)
    names_file.write_text(f"<atlas><data>{''.join(labels)}</data></atlas>")


def names_at_centres(atlas):
    return [atlas.names.get(int(value)) for value in atlas.labels.nearest(CENTRES)]


def test_aal(cache):
    folder, names = cache / "aal_SPM12/aal/atlas", {2001: "Precentral_L", 4101: "Hippocampus_L"}
    labels = [f"<label><index>{n}</index><name>{name}</name></label>" for n, name in names.items()]
    write(folder / "AAL.nii", [4101, 0, 2001, 2001], folder / "AAL.xml", labels)
    assert names_at_centres(read_atlas("aal")) == ["Hippocampus_L", None, *["Precentral_L"] * 2]


def test_harvard_oxford_has_the_cortex_and_the_hippocampus(cache):
    folder = cache / "fsl/data/atlases"
    parts = {
        ("cortl", "Cortical-Lateralized"): ([1, 2, 2, 0, 0], ["Left Insula", "Left Precuneus"]),
        ("sub", "Subcortical"): (
            [2, 2, 3, 1, 0],
            ["Left Cerebral White Matter", "Left Cerebral Cortex", "Left Hippocampus"],
        ),
    }
    for (part, title), (values, names) in parts.items():
        image = folder / f"HarvardOxford/HarvardOxford-{part}-maxprob-thr25-2mm.nii.gz"
        labels = [f'<label index="{n}">{name}</label>' for n, name in enumerate(names)]
        write(image, values, folder / f"HarvardOxford-{title}.xml", labels)
    expected = ["Left Insula", "Left Precuneus", "Left Hippocampus", None]
    assert names_at_centres(read_atlas("harvard_oxford")) == expected


@pytest.mark.parametrize("name", ["aal", "harvard_oxford"])
def test_offline_the_message_says_what_to_do(cache, name):
    with pytest.raises(InputError, match=r"could not be downloaded \(ProxyError\).*internet"):
        read_atlas(name)
