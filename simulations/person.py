"""Are a person's centiles, the gap's test, the flag of a shift and `adapt` calibrated?

`make person` prints the tables of docs/one-person.md and docs/new-clinic.md; `TOPICS="norms gap"`
runs only those. COGVOX_TEST_DATA names the folder with OASIS-1 and AOMIC.
"""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from simulations import clinics
from simulations.clinics import People, is_flagged, synthetic, trained


def _mean_of(draws, one):
    return pd.DataFrame([one(np.random.default_rng([seed, 20])) for seed in range(draws)]).mean()


def norms(data):
    thickness, maps = clinics.oasis(data).controls, clinics.oasis_maps(data).controls

    def one(rng):
        sources = {
            "synthetic": (synthetic(300, rng, patients=0), 200),
            "synthetic, skewed": (clinics.skewed(synthetic(300, rng, patients=0)), 200),
            "OASIS-1 thickness": (thickness.shuffled(rng), 200),
            "OASIS-1 maps": (maps.shuffled(rng), 60),
        }
        return {
            (name, count): clinics.below_fifth_centile(own[:count], own[most:])
            for name, (own, most) in sources.items()
            for count in (20, most)
        }

    return _mean_of(100, one)


def gap(data):
    controls = clinics.oasis(data).controls
    chance = 0.05 + 0.6 * controls.table["Age"].rank(pct=True) ** 2

    def one(rng):
        called = np.where(rng.random(len(chance)) < chance, "AD", "CN")
        cohorts = {
            "no difference, 8 years older": synthetic(150, rng, older=8, ill=0),
            "no difference, 8 years older, 60 people": synthetic(60, rng, older=8, ill=0),
            "no difference, 15 years older": synthetic(150, rng, older=15, ill=0),
            "a true difference": synthetic(150, rng, older=8),
            "OASIS-1 controls, mislabelled": People(controls.table.assign(DX=called), controls.X),
        }
        return {name: clinics.gap_p(people, 2) <= 0.05 for name, people in cohorts.items()}

    return _mean_of(1200, one)


def shift(data):
    thickness, maps = clinics.oasis(data), clinics.oasis_maps(data)

    def one(draw, training, rng):
        everyone = draw(rng)
        model, others = trained(everyone[:training], "Age"), everyone[training:]
        found = {f"{n} people": is_flagged(model, others[:n]) for n in (5, 20, 50)}
        found["50, no covariates"] = is_flagged(model, others[:50], ())
        found["the oldest 25"] = is_flagged(model, others[others.table["Age"].argsort()[-25:]])
        found["50, 1.5 times the spread"] = is_flagged(model, others.spread(1.5)[:50])
        moved = others[:50].scanned(clinics.scanner(everyone, rng, 0.25))
        return found | {"50, shifted by 0.25 SD": is_flagged(model, moved)}

    sources = {
        "synthetic": (partial(synthetic, 400), 200),
        "OASIS-1 thickness": (thickness.shuffled, 200),
        "OASIS-1 maps": (maps.shuffled, 100),
    }
    return pd.DataFrame({name: _mean_of(200, partial(one, *own)) for name, own in sources.items()})


def adapt(data):
    oasis, aomic = clinics.oasis(data), clinics.aomic(data)

    def one(draw, target, size, rng):
        everyone = draw(rng)
        others = everyone[200:].scanned(clinics.scanner(everyone, rng, size))
        return clinics.new_clinic(trained(everyone[:200], target), others)

    sources = {"synthetic": (partial(synthetic, 450), "score"), "OASIS-1": (oasis.shuffled, "Age")}
    found = {
        f"{name}, {size} SD": _mean_of(40, partial(one, *own, size))
        for name, own in sources.items()
        for size in (0, 1)
    }
    model = trained(oasis, "Age")
    found["AOMIC"] = _mean_of(40, lambda rng: clinics.new_clinic(model, aomic.shuffled(rng)))
    return pd.DataFrame(found)


if __name__ == "__main__":
    for topic in (norms, gap, shift, adapt):
        if topic.__name__ in sys.argv[1:] or not sys.argv[1:]:
            found = topic(Path(os.environ["COGVOX_TEST_DATA"]))
            print(f"\n{topic.__name__}\n{found.round(3).to_string()}", flush=True)
