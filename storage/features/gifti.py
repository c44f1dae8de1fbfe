"""GIFTI files, within a limit on what they unpack to."""

import gzip
import zlib
from base64 import b64decode
from io import BytesIO
from pathlib import Path

import numpy as np
from nibabel.gifti.parse_gifti_fast import GiftiImageParser
from nibabel.gifti.util import gifti_encoding_codes

MAX_UNPACKED_BYTES = 2**27
"""For the XML, and again for all its arrays together. A sphere of 2,000,000 vertices fits."""
_OVERSIZED = f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes"


def is_gifti(file: Path) -> bool:
    return file.name.lower().endswith((".gii", ".gii.gz"))


def read_first_array(file: Path) -> np.ndarray:
    with (gzip.open if file.suffix.lower() == ".gz" else open)(file, "rb") as stream:
        stream.seek(MAX_UNPACKED_BYTES)  # unpacks without keeping anything
        if stream.read(1):
            raise ValueError(_OVERSIZED)
        stream.seek(0)
        xml = stream.read()
    parser = _MeasuringParser()
    parser.parse(string=xml)
    return parser.img.darrays[0].data


class _MeasuringParser(GiftiImageParser):
    """Measures each compressed array first, since nibabel unpacks it whatever its size."""

    def __init__(self) -> None:
        super().__init__(buffer_size=2**16)
        self.packed: list[str] = []
        self.unpacked_bytes = 0

    def CharacterDataHandler(self, data: str) -> None:
        if self.write_to == "Data" and gifti_encoding_codes.label[self.da.encoding] == "B64GZ":
            self.packed.append(data)
        super().CharacterDataHandler(data)

    def flush_chardata(self) -> None:
        if self.packed:
            packed, self.packed = BytesIO(b64decode("".join(self.packed))), []
            unpacker = zlib.decompressobj()
            while not unpacker.eof and (piece := packed.read(2**12)):  # unpacks to 4 MiB at most
                self.unpacked_bytes += len(unpacker.decompress(piece))
                if self.unpacked_bytes > MAX_UNPACKED_BYTES:
                    raise ValueError(_OVERSIZED)
        super().flush_chardata()
