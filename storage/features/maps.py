"""Grey-matter maps as features: made elsewhere, or segmented from T1 scans."""

from collections.abc import Iterable

from cogvox.imaging.space import MASK_THRESHOLD, VoxelSpace
from cogvox.report.wording import listed
from cogvox.results.record import FeatureRecord
from cogvox.storage.features.kind import FeatureKind, Participation
from cogvox.storage.images.patterns import match_scans
from cogvox.storage.input_log import InputLog
from cogvox.study.cohort import Scan
from cogvox.study.inputs import ImageFeatures, T1Features, VoxelSettings


class Images(FeatureKind[ImageFeatures]):
    form = "scans"

    def read(self, name: str, of: Participation, log: InputLog) -> dict[str, Scan]:
        pattern, volume_ids = self.settings.images, self.settings.volume_ids
        return match_scans(pattern, of.rows, log, volume_ids=volume_ids)

    def describe(self, name: str, ran: FeatureRecord, space: VoxelSpace | None) -> Iterable[str]:
        return [_described(name, self.settings, space)]


class T1Scans(FeatureKind[T1Features]):
    form = "scans"
    learned_with = ("tissue", "maps")

    def read(self, name: str, of: Participation, log: InputLog) -> dict[str, Scan]:
        return match_scans(self.settings.t1, of.rows, log)

    def describe(self, name: str, ran: FeatureRecord, space: VoxelSpace | None) -> Iterable[str]:
        return [_described(name, self.settings, space, "segmented from T1 scans")]


def _described(name: str, settings: VoxelSettings, space: VoxelSpace | None, *first: str) -> str:
    steps = list(first)
    if settings.smoothing_fwhm:
        steps.append(f"smoothed ({settings.smoothing_fwhm:g} mm FWHM)")
    if settings.voxel_size:
        steps.append(f"resampled to {settings.voxel_size:g} mm")
    default = f"masked where the cohort's mean was at least {MASK_THRESHOLD}"
    steps.append("masked with a given image" if settings.mask else default)
    size = f", leaving {space.mask.sum():,} voxels" if space else ""
    return f"Maps ({name}) were {listed(steps)}{size}."
