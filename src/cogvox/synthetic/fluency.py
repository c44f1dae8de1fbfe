"""A synthetic cohort shaped like that of Clark et al. (2016).

Group sizes, demographics and raw scores follow the paper's Table 1. The words, their order and
the brain measures are invented, so results on this cohort say nothing about real people.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogvox.fluency.entries import key
from cogvox.fluency.lexicon import BUILT_IN, built_in

# Each from the most often said to the least.
WORDS = {
    "animals": """dog cat lion tiger elephant horse cow bear giraffe zebra monkey pig mouse sheep
        snake rabbit deer goat chicken wolf fox squirrel whale rat hippo leopard duck camel donkey
        kangaroo dolphin eagle shark gorilla cheetah moose frog turtle alligator rhino raccoon
        beaver owl hamster otter seal penguin buffalo antelope skunk robin parrot crocodile lizard
        salmon turkey hyena koala ant spider bee panther coyote elk walrus llama ostrich octopus""",
    "vegetables": """carrot potato broccoli lettuce tomato pea corn onion cucumber celery spinach
        cauliflower cabbage bean squash pepper asparagus beet radish turnip zucchini eggplant kale
        pumpkin parsnip artichoke yam leek garlic okra mushroom rutabaga chard arugula endive
        shallot lentil watercress fennel kohlrabi""",
    "f": """fish fun friend food fox family farm fire fast flower frog foot face fat fall father
        finger fly free fruit five fair forest funny fence flag floor fan fork find fear first flat
        field fight feather fresh fog flip fame film fortune future flame freeze fever follow
        fiddle fabric fantasy furniture festival fumble frantic""",
    "a": """apple ant animal and art air arm ask able after angel aunt axe all angry apricot answer
        always about army age act airplane alphabet anchor arrow apron attic author autumn awful
        add above absent accident adult agree alarm album alone amber ankle apart argue ash atom
        attack avenue award amazing acrobat ancient""",
    "s": """sun snake sand sea sit school star snow sleep soup sing sister salt sad ship shoe sky
        stop small sugar stand summer sock silver smile slow soap song some sum spoon stone street
        swim sweet simple seven shell shirt sail seed safe spring storm story study sudden
        secret sample signal soldier station serious surprise""",
}
ERROR_RATE = 0.03
VOLUMES = {
    "hippocampus": (3400, -450),
    "mean_thickness": (2.45, -0.12),
    "superior_horn": (7000, 1800),
    "inferior_horn": (900, 250),
    "occipital_horn": (5200, 1400),
}
"""A typical value in mm³ or mm, and its change with one standard deviation of atrophy."""

Normal = tuple[float, float]


@dataclass(frozen=True)
class Group:
    diagnosis: str
    conversion: str | None
    men: int
    women: int
    age: Normal
    education: Normal
    counts: tuple[Normal, ...]
    """For each task in `WORDS`."""
    impairment: float


GROUPS = (
    Group("CN", None, 28, 23, (68.9, 7.9), (17.6, 2.2),
          ((22.0, 4.7), (15.0, 4.3), (16.8, 4.6), (15.6, 4.6), (16.9, 5.5)), -0.5),
    Group("MCI", "stable", 37, 46, (68.7, 8.6), (16.0, 3.0),
          ((18.8, 5.1), (13.0, 4.1), (13.4, 5.1), (11.1, 5.1), (13.4, 5.1)), 0),
    Group("MCI", "converted", 9, 15, (73.8, 7.9), (16.0, 2.9),
          ((14.5, 4.9), (9.7, 3.7), (11.3, 5.5), (7.9, 4.7), (10.7, 5.0)), 0.9),
)  # fmt: skip


@dataclass(frozen=True)
class FluencyCohort:
    participants: pd.DataFrame
    """`id`, `diagnosis`, `conversion` (missing for controls), `age`, `sex` and `education`."""
    lists: pd.DataFrame
    """`id`, `task` and `item`, in spoken order."""
    brain: pd.DataFrame
    """`id`, 30 components of cortical thickness, and 5 measures of each hemisphere."""


def fluency_cohort(*, seed: int = 0) -> FluencyCohort:
    rng = np.random.default_rng(seed)
    links = {task: _links(task) for task in WORDS}
    people: list[tuple[object, ...]] = []
    items, brains = [], []
    for group in GROUPS:
        for sex in ["M"] * group.men + ["F"] * group.women:
            id_ = f"S{len(people) + 1:03}"
            age, education = round(rng.normal(*group.age), 1), round(rng.normal(*group.education))
            people.append((id_, group.diagnosis, group.conversion, age, sex, education))
            ability = rng.normal()
            for task, (mean, sd) in zip(WORDS, group.counts, strict=True):
                count = max(1, round(mean + sd * (0.7 * ability + 0.714 * rng.normal())))
                said = _word_list(task, count, links[task], group.impairment, rng)
                items += [(id_, task, word) for word in said]
            brains.append({"id": id_, **_brain(group.impairment + 0.7 * rng.normal(), rng)})
    return FluencyCohort(
        pd.DataFrame(people, columns=["id", "diagnosis", "conversion", "age", "sex", "education"]),
        pd.DataFrame(items, columns=["id", "task", "item"]),
        pd.DataFrame(brains).round(3),
    )


def _links(task: str) -> np.ndarray:
    """Which of a task's words share a subcategory, or their first two letters."""
    groups = [
        built_in(task).meanings[key(word)].subcategories if task in BUILT_IN else {word[:2]}
        for word in WORDS[task].split()
    ]
    return np.array([[not a.isdisjoint(b) for b in groups] for a in groups])


def _word_list(
    task: str, count: int, links: np.ndarray, impairment: float, rng: np.random.Generator
) -> list[str]:
    """A walk drawn to common and related words, the more so in the impaired, with some errors."""
    words = WORDS[task].split()
    left = (3.0 + np.arange(len(words))) ** -(1 + 0.3 * impairment)
    weights, said = left, []
    for _ in range(min(count, len(words))):
        at = rng.choice(len(words), p=weights / weights.sum())
        said.append(words[at])
        if rng.random() < ERROR_RATE * (1 + impairment):
            said.append(str(rng.choice(said if rng.random() < 0.7 else ["table", "window"])))
        left[at] = 0
        weights = left * np.where(links[at], 8 + 4 * impairment, 1)
    return said


def _brain(atrophy: float, rng: np.random.Generator) -> dict[str, float]:
    components = rng.normal(size=30) - atrophy * 0.6 ** np.arange(1, 31)
    measures = {f"thickness_ica_{at:02}": value for at, value in enumerate(components, start=1)}
    for name, (typical, change) in VOLUMES.items():
        shared = 0.6 * atrophy + 0.7 * rng.normal()
        for side in ("left", "right"):
            z = shared + 0.4 * rng.normal()
            measures[f"{side}_{name}"] = typical * np.exp(z * change / typical)
    return measures
