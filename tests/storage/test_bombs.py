"""Small files that claim or unpack to gigabytes, read by a process that may not have them."""

import gzip
import io
import json
import re
import subprocess
import sys
import zipfile
import zlib
from base64 import b64encode

import nibabel as nib
import numpy as np
import pytest

from tests.storage.test_images import REFUSED
from tests.storage.test_tables import workbook

MIB = 2**20
CAPPED_READER = """
import json, resource, sys
from pathlib import Path

import openpyxl, pandas as pd

from cogvox.errors import InputError
from cogvox.storage.input_log import InputLog
from cogvox.storage.features.freesurfer import read_surface_features
from cogvox.storage.images.maps import read_map
from cogvox.storage.tables.reading import read_table
from cogvox.study.cohort import Scan
from cogvox.study.inputs import SurfaceFeatures

def read(file):
    if file.suffix == ".xlsx":
        read_table(file)
    elif ".nii" in file.suffixes:
        read_map(Scan(str(file)))
    else:
        id_, _, ending = file.name.partition(".")
        settings = SurfaceFeatures(surface=f"{file.parent}/{{id}}.{ending}")
        read_surface_features(settings, pd.DataFrame(index=[id_]), InputLog())

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 400 * 2**20,) * 2)
said = {}
try:
    bytes(500 * 2**20)
except MemoryError:
    said["cap"] = "holds"
for file in Path(sys.argv[1]).iterdir():
    try:
        read(file)
    except InputError as error:
        said[file.name] = str(error)
print(json.dumps(said))
"""


def gifti(mebibytes, *, arrays=1):
    """Its compressed arrays each unpack to that many zeros."""
    packer = zlib.compressobj()
    first, later = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    checksum = zlib.adler32(b"") | (mebibytes * MIB % 65521) << 16
    packed = first + later * (mebibytes - 1) + packer.flush()[:-4] + checksum.to_bytes(4)
    array = nib.gifti.GiftiDataArray(np.zeros(1, np.float32))
    xml = nib.GiftiImage(darrays=[array] * arrays).to_bytes()
    xml = xml.replace(b'Dim0="1"', b'Dim0="%d"' % (mebibytes * MIB // 4))
    return re.sub(rb"(?<=<Data>)[^<]+", b64encode(packed), xml)


def write_padded_workbook(path):
    with zipfile.ZipFile(io.BytesIO(workbook([["ID"], ["S1"]]))) as original:
        parts = {name: original.read(name) for name in original.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as padded:
        for name, content in parts.items():
            with padded.open(name, "w") as part:
                part.write(content)
                for _ in range(450 if name == "xl/workbook.xml" else 0):
                    part.write(b" " * MIB)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_bombs_are_refused_under_a_memory_cap(tmp_path):
    bombs = {
        **{name: REFUSED[name] for name in ("bomb.nii.gz", "huge.nii", "large.nii.gz")},
        "array.gii": (gifti(1000), "unpacks to more"),
        "arrays.gii": (gifti(10, arrays=100), "unpacks to more"),
        "whole.gii.gz": (gzip.compress(b" " * MIB) * 1000, "unpacks to more"),
    }
    for name, (content, _) in bombs.items():
        (tmp_path / name).write_bytes(content)
    write_padded_workbook(tmp_path / "padded.xlsx")
    reasons = {name: reason for name, (_, reason) in bombs.items()}
    reasons |= {"padded.xlsx": "unpacks to", "cap": "holds"}

    reader = [sys.executable, "-c", CAPPED_READER, tmp_path]
    said = json.loads(subprocess.run(reader, stdout=subprocess.PIPE, check=True).stdout)
    assert said.keys() == reasons.keys()
    for name, reason in reasons.items():
        assert reason in said[name]
