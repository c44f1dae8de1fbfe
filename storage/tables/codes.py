"""Numbers that stand for no value, though the study file does not say so, and mistyped scores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cogvox.preprocessing.limits import Limits, Real
from cogvox.storage.input_log import some
from cogvox.storage.tables.cells import to_numbers
from cogvox.study.inputs import RealValues, real_by_column
from cogvox.study.scores import known_range

_REPEATED_DIGITS = [int(digit * length) for digit in "789" for length in range(2, 7)]
_LARGE = [*_REPEATED_DIGITS, 96, 97, 98, 995, 996, 997, 998, 9997, 9998, 99.9, 999.9]
CODES = np.array(sorted([9, *range(-9, 0), *_LARGE, *(-code for code in _LARGE)], key=abs))
"""What a code looks like. Whether it is one depends on the other values of its column."""
_ALSO_AGES = (77, 88, 96, 97, 98)
_SHOWN_COLUMNS = 5
_RARE_CLASS = 0.05
_SWAYING_SHARE = 0.08
_CLINICAL_Z = 4
"""Stricter than for features: one target weighs more than one feature of many."""


def undeclared_codes(values: np.ndarray, real: Real, *, lone: bool) -> np.ndarray:
    """Mark the cells of (rows, columns) that look like a code and stand apart from their column.

    Among thousands of features some column ends on 99 by chance, so unless `lone` is set, a value
    that occurs once must be very far out.
    """
    marked = np.isin(values, CODES)
    for column, vouched in real.items():
        marked[:, column] &= ~np.isin(values[:, column], vouched)
    columns = np.flatnonzero(marked.any(axis=0))
    values, alike = values[:, columns], marked[:, columns]
    rest = np.where(alike, np.nan, values)
    least, most = np.fmin.reduce(rest), np.fmax.reduce(rest)
    # The usual distance between neighbouring values: 88 is no code after 50, 63 and 75.
    steps = np.count_nonzero(np.diff(np.sort(rest, axis=0), axis=0) > 0, axis=0)
    step = (most - least) / np.maximum(steps, 1)
    for code in CODES[np.isin(CODES, np.unique(values[alike]))]:
        cells = alike & (values == code)
        count, span = cells.sum(axis=0), most - least
        gap = np.maximum(least - code, code - most)
        beyond_a_step = gap > (3 if abs(code) <= 9 else 2) * step
        apart = gap > span * np.where((lone | (count > 1)) & (abs(code) > 9), 0.25, 0.99)
        negative = (code < 0) & (least >= 0)
        is_code = (apart | negative) & beyond_a_step & (lone | (count > 1)) | (gap > 5 * span)
        if lone:
            is_code |= negative & (steps == 1) & (span == 1)  # -1 beside two classes
        is_code &= span > 0
        # Otherwise it is a value like any other, and the next is measured from it.
        joins = (count > 0) & ~is_code
        alike &= ~(cells & joins)
        least = np.where(joins, np.fmin(least, code), least)
        most = np.where(joins, np.fmax(most, code), most)
    marked[:, columns] = alike & ~_lone_tail(values, alike, least, most)
    return marked


def _lone_tail(
    values: np.ndarray, apart: np.ndarray, least: np.ndarray, most: np.ndarray
) -> np.ndarray:
    """One ordinary number a little beyond the rest, such as the oldest person's age of 96.

    Codebooks give such codes only to scales that end well short of them. It does not widen the
    range, so it cannot vouch for a 99, and beside any other code so near it is one too.
    """
    gap = np.maximum(least - values, values - most)
    near = apart & (gap < (most - least) / 2) & (gap < values / 5)
    return near & np.isin(values, _ALSO_AGES) & (near.sum(axis=0) == 1)


def real_values(real: RealValues, column: pd.Series) -> tuple[float, ...]:
    """Those that the study file vouches for in this column."""
    return real_by_column(real, [str(column.name)]).get(0, ())


def feature_code_problems(name: str, table: pd.DataFrame, real: RealValues) -> Iterator[str]:
    values = table.to_numpy(float)
    coded = undeclared_codes(values, real_by_column(real, table.columns), lone=False)
    columns, section = np.flatnonzero(coded.any(axis=0)), f"[features.{name}]"
    if len(columns) <= _SHOWN_COLUMNS:
        for column in columns:
            yield f"features.{name}: {_refusal(table.iloc[:, column], coded[:, column], section)}"
        return
    codes = _listed(values[coded])
    yield (
        f"features.{name}: {len(columns)} columns, {some(table.columns[columns])}, hold {codes} "
        f"apart from their other values, for {some(table.index[coded.any(axis=1)])}. If that "
        f"means no value, add missing = {codes} under {section}; if it is real, add real = {codes}."
    )


def clinical_problems(table: pd.DataFrame, real: RealValues, section: str) -> Iterator[str]:
    """Of targets and covariates, which are never changed unasked: a far value stops the run."""
    table = table[[name for name in table if not known_range(name)]]
    values, vouched = table.to_numpy(float), real_by_column(real, table.columns)
    coded = undeclared_codes(values, vouched, lone=True)
    rest = np.where(coded, np.nan, values)
    wild = Limits.of(rest, vouched, z=_CLINICAL_Z).wild(rest)
    # A long tail leads up to its far values, and a slip stands alone.
    tame = np.where(wild, np.nan, rest)
    least, most = np.fmin.reduce(tame), np.fmax.reduce(tame)
    wild &= np.maximum(least - rest, rest - most) > most - least
    # A large study has far values by chance, and they weigh too little to matter.
    squares = ((pd.DataFrame(rest) - pd.DataFrame(rest).median()) ** 2).fillna(0).to_numpy()
    odd = coded | (wild & ((squares * wild).sum(axis=0) > _SWAYING_SHARE * squares.sum(axis=0)))
    for number, name in enumerate(table):
        spike = _spike(rest[:, number]) & ~np.isin(rest[:, number], vouched.get(number, ()))
        if (marked := odd[:, number] | spike).any():
            yield _refusal(table[name], marked, section)


def label_problems(column: pd.Series, real: RealValues, *, is_sex: bool) -> Iterator[str]:
    """A code among a column's labels would pass for one more group."""
    counts = column.value_counts()
    numbers = to_numbers(counts.index.to_series())
    vouched = numbers.isin(real_values(real, column))
    is_code = numbers.isin(CODES) & ~vouched
    if numbers.notna().all():  # numbered groups, among which 9 may simply follow 8
        rest = numbers[~is_code]
        is_code &= (numbers < 0) | (numbers > 2 * rest.max() + 2)
        is_code &= len(rest) > 1
    if is_code.any():
        line = f'{{ "{column.name}" = {_listed(numbers[is_code].to_numpy())} }}'
        yield (
            f"{column.name} is {some(counts.index[is_code])} in {counts[is_code].sum()} rows, "
            f"beside {some(counts.index[~is_code])}. If that means no value, add missing = {line} "
            f"under [participants]; if it is a group, add real = {line}."
        )
    elif is_sex and (~vouched).sum() > 2 and numbers[~vouched].notna().any():
        yield (
            f"{column.name} holds {some(counts.index)}, as if it were coded in two ways. Use one "
            "coding. If these are all different groups, write them as words."
        )


def third_class_problems(target: pd.Series, real: RealValues) -> Iterator[str]:
    """One slip would turn two classes into a score."""
    counts = target.value_counts()
    if len(counts) == 3 and not known_range(str(target.name)) and (counts.index % 1 == 0).all():
        rarest = counts.index[-1]
        vouched = real_values(real, target)
        if counts.iloc[-1] <= max(1, _RARE_CLASS * counts.sum()) and rarest not in vouched:
            yield _refusal(target, (target == rarest).to_numpy(), "[participants]")


def _spike(values: np.ndarray) -> np.ndarray:
    """A value that recurs, further from all others than they are from each other: any code."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    marked = np.zeros(len(values), bool)
    if len(levels) >= 10:
        for end, rest in ((0, levels[1:]), (-1, levels[:-1])):
            if counts[end] > 2 and np.abs(rest - levels[end]).min() > np.ptp(rest):
                marked |= values == levels[end]
    return marked


def _refusal(column: pd.Series, marked: np.ndarray, section: str) -> str:
    rest, codes = column[~marked], _listed(column.to_numpy()[marked])
    line = f'{{ "{column.name}" = {codes} }}'
    return (
        f"{column.name} is {codes[1:-1]} for {some(column.index[marked])}, while the rest lie "
        f"between {rest.min():g} and {rest.max():g}. Correct a mistyped cell. If it means no "
        f"value, add missing = {line} under {section}; if it is real, add real = {line}."
    )


def _listed(values: np.ndarray) -> str:
    return f"[{', '.join(f'{value:.15g}' for value in np.unique(values))}]"
