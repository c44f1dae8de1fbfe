import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogvox.errors import InputError
from cogvox.storage.tables.cells import dates, labels, numbers
from cogvox.study.labels import canonical, identifier


def column(*cells):
    return pd.Series(cells, name="x", dtype=object).rename_axis("row")


def test_bounds_are_numbers_and_dashes_are_missing():
    read = numbers(column(">1700", "<8", "90+", "1e-2", "-", np.nan))
    np.testing.assert_array_equal(read, [1700, 8, 90, 0.01, np.nan, np.nan])


@pytest.mark.parametrize("cell", ["about 3", "1,234", "inf", "1e999", "1_000", "27/30"])
def test_other_text_is_refused_with_its_row(cell):
    with pytest.raises(InputError, match=f"column 'x' holds '{cell}' \\(row 1\\)"):
        numbers(column("1", cell))


@given(
    st.lists(st.dates(dt.date(1990, 1, 1), dt.date(2030, 1, 1)), max_size=5),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%Y", "%Y%m%d"]),
)
def test_dates_in_any_order_that_can_be_told(days, form):
    days = [*days, dt.date(2011, 9, 30)]
    assert list(dates(column(*(day.strftime(form) for day in days))).dt.date) == days


@pytest.mark.parametrize("cells", [("01/02/2020", "03/04/2020"), ("13/02/2020", "02/13/2020")])
def test_a_day_month_order_that_cannot_be_told_is_refused(cells):
    with pytest.raises(InputError, match="order of day and month"):
        dates(column(*cells))


@pytest.mark.parametrize("cell", ["2020", "soon", "31/02/2020", "43831"])
def test_what_is_no_date_is_refused(cell):
    with pytest.raises(InputError, match="expected dates"):
        dates(column("2020-01-01", cell))


def test_groups_take_one_spelling():
    read = labels(column("MCI", "mci", "MCI", "MCI.", "0.0", "0", "0.50"))
    assert list(read) == ["MCI"] * 4 + ["0", "0", "0.5"]
    assert canonical(0) == canonical(-0.0) == canonical(" 0.0") != canonical("0.5")


def test_ids_are_text():
    assert identifier("007") != identifier("7") == identifier("7.0")


@given(st.text("aB 01.e-+", max_size=6))
def test_a_canonical_label_is_its_own_canonical_label(text):
    assert canonical(canonical(text)) == canonical(text)
