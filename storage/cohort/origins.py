"""Maps that different programs made, of which a model would learn the program."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.files import is_local, locate
from cogvox.storage.input_log import some
from cogvox.storage.prediction.model_settings import map_origin
from cogvox.study.cohort import Scan
from cogvox.study.inputs import ImageFeatures
from cogvox.study.settings import Study

_REMOTE_SAMPLE = 16


def mixed_origins(
    study: Study, scans: Mapping[str, Mapping[str, Scan]], kept: pd.Index
) -> Iterator[str]:
    """`scans` are by feature set and ID, and `kept` has the IDs that are in the study."""
    for name, by_id in scans.items():
        if not isinstance(study.features[name], ImageFeatures):
            continue
        files = list({by_id[id_].path: id_ for id_ in kept}.values())
        step = 1 if is_local(locate(by_id[files[0]].path)) else 1 + len(files) // _REMOTE_SAMPLE
        ids = defaultdict(list)
        for id_ in files[::step]:
            with suppress(InputError):  # ingest will say what is wrong with the map
                ids[map_origin(by_id[id_]) or "another program"].append(id_)
        if len(ids) > 1:
            each = "; ".join(f"{origin} for {some(own, shown=3)}" for origin, own in ids.items())
            yield (
                f"features.{name} mixes maps of different origins, by their headers: {each}. A "
                "model could learn the program in place of the disease. Make them all in one way."
            )
