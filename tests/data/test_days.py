"""The additive classifier reads dates as days, however they come."""

from datetime import date, datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from support import refused

import bayesclf as bc
from bayesclf._data.column_rules import ColumnRules
from bayesclf._data.schema import Schema
from bayesclf._data.source import as_source
from bayesclf._data.training import read_training

TIMES = pd.Series(
    pd.to_datetime(["2014-01-05 06:00", "2014-06-16 18:00", "2015-11-30 00:00", None])
)
DATES = TIMES.dt.normalize()
# 2014 began 44 years after 1970, of which 11 were leap years.
DAYS = 44 * 365 + 11 + np.array([4, 166, 365 + 333, np.nan])
FRACTIONS = np.array([0.25, 0.75, 0, 0])
MONTHS = DAYS - [4, 15, 29, 0]
PARIS = TIMES.dt.tz_localize("Europe/Paris")


def table(cells):
    is_table = getattr(cells, "ndim", 1) == 2 or isinstance(cells, pl.DataFrame | pa.Table)
    return cells if is_table else pd.DataFrame({"when": cells})


def schema_of(cells):
    """As a model file would give it back."""
    labels = np.arange(len(cells)) % 2
    training = read_training(table(cells), labels, None, ColumnRules(needs_survey=True))
    return Schema.restore(training.schema.state())


def days(cells, trained_on=None):
    schema = schema_of(cells if trained_on is None else trained_on)
    return schema.encode(as_source(table(cells)), "", "")[0][:, 0]


def written(times, form):
    return times.dt.strftime(form)


WITH_TIMES = [
    *(TIMES.dt.as_unit(unit) for unit in ("s", "ms", "us", "ns")),
    TIMES.to_numpy().astype("datetime64[h]")[:, None],
    TIMES.astype(object),
    TIMES.astype("timestamp[ms][pyarrow]"),
    TIMES.dt.to_period("h"),
    pl.from_pandas(table(TIMES)),
    [datetime(2014, 1, 5, 6), "2014-06-16 18:00", date(2015, 11, 30), None],
    ["Jan 5th, 2014 at 6am", "16 June 2014 18h00", "30.11.2015 12:00 AM", " "],
    *(
        written(TIMES, form)
        for form in [
            "%Y-%m-%d %H:%M:%S.%f",
            "%Y%m%dT%H%M%S",
            "%m/%d/%y %I:%M %p",
            "%d%b%Y:%H:%M:%S",
            "%d/%m/%Y %H.%M",
            "%a %b %d %H:%M:%S %Y",
        ]
    ),
]
WHOLE_DAYS = [
    DATES.dt.date,
    DATES.to_numpy().astype("datetime64[D]")[:, None],
    DATES.astype("date32[pyarrow]"),
    DATES.dt.to_period("D"),
    pl.from_pandas(table(DATES)).cast(pl.Date),
    pa.table({"when": pa.array(DATES).cast(pa.date64())}),
    [20140105, 20140616, 20151130, None],
    ["2014年1月5日", "2014年6月16日", "2015年11月30日", None],
    *(
        written(DATES, form)
        for form in [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d.%m.%Y",
            "%d.%m.%y",
            "%m/%d/%y",
            "%d/%m/%Y",
            "%d-%m-%y",
            "%Y%m%d",
            "%d-%b-%y",
            "%d%b%Y",
            "%d %B %Y",
            "%Y-%b-%d",
            "%b %d, %Y",
            "%A, %B %d, %Y",
        ]
    ),
]
PERIODS = [
    *(
        (written(DATES, form), MONTHS)
        for form in ["%b-%Y", "%b-%y", "%B %Y", "%Y-%m", "%m/%Y", "%YM%m"]
    ),
    (DATES.dt.to_period("M"), MONTHS),
    (["2014Q1", "Q2 2014", "2015-Q4", None], DAYS - [4, 76, 60, 0]),
    (DATES.dt.to_period("Q"), DAYS - [4, 76, 60, 0]),
    (written(DATES, "%G-W%V"), DAYS - [6, 0, 0, 0]),
]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        *((own, DAYS + FRACTIONS) for own in WITH_TIMES),
        *((own, DAYS) for own in WHOLE_DAYS),
        *PERIODS,
    ],
)
def test_every_type_and_form_gives_the_same_days(cells, expected):
    assert schema_of(cells).dates == (0,)
    np.testing.assert_array_equal(days(cells), expected)
    np.testing.assert_array_equal(days(cells, trained_on=TIMES), expected)


@pytest.mark.parametrize(
    "cells",
    [
        PARIS,
        PARIS.dt.tz_convert("Asia/Tokyo"),
        PARIS.dt.tz_convert("UTC").astype("timestamp[s, UTC][pyarrow]"),
        PARIS.astype("category"),
        written(PARIS, "%Y-%m-%d %H:%M%z"),
        written(PARIS.dt.tz_convert("America/St_Johns"), "%Y-%m-%d %H:%M %z"),
        written(PARIS.dt.tz_convert("UTC"), "%Y-%m-%dT%H:%M:%SZ"),
        written(PARIS.dt.tz_convert("UTC"), "%a, %d %b %Y %H:%M:%S GMT"),
    ],
)
def test_another_zone_means_the_same_instants(cells):
    for trained_on in (PARIS, TIMES.dt.tz_localize(tz.gettz("Europe/Paris"))):
        np.testing.assert_array_equal(days(cells, trained_on), DAYS + FRACTIONS)
    # Offsets give the clock of winter, on which 18:00 in June is 17:00.
    in_winter_time = DAYS + FRACTIONS - [0, 1 / 24, 0, 0]
    np.testing.assert_allclose(days(cells, PARIS.astype(str)), in_winter_time, rtol=0, atol=1e-9)


def test_the_order_of_day_and_month_is_that_of_training():
    assert days(["05/01/2014"], written(DATES, "%d/%m/%Y")) == DAYS[0]
    assert days(["01/05/2014"], written(DATES, "%m/%d/%Y")) == DAYS[0]


@pytest.mark.parametrize(
    ("cells", "trained_on", "cause"),
    [
        (["01/02/2014", "01/03/2014"], None, "'01/02/2014' in row 0, in which either the day or"),
        (["05/01/2014"], DATES, "either the day or the month"),
        (["05.01.2014"], written(DATES, "%m/%d/%Y"), "either the day or the month"),
        (["06/16/2014"], written(DATES, "%d/%m/%Y"), "no date if the day comes first"),
        (["13/01/2014", "14/01/2014", "01/15/2014"], None, "'01/15/2014' in row 2"),
        (["2014-02-28", "2014-02-30"], None, "no day of the calendar"),
        (["2014-01-05 10:00 CST"], DATES, "time cannot be read"),
        (["Jan 5 10:30:00"], DATES, "is a column of dates"),
        ([16075.0], DATES, "is a column of dates"),
        (pd.date_range("2014-01-01", periods=60).strftime("%y-%m-%d"), None, "first or last"),
        (PARIS, TIMES, "has a time zone, but had none"),
        (PARIS.astype(str), TIMES, "has a time zone, but had none"),
        (TIMES, PARIS, "no time zone, unlike training rows, which are in Europe/Paris"),
        (TIMES - DATES, TIMES, "now holds durations"),
        (TIMES, TIMES - DATES, "now holds dates"),
        ([3], TIMES - DATES, "Give the unit"),
        (TIMES, [1.0, 2.0], "is of type datetime64"),
    ],
)
def test_what_could_be_misread_is_refused(cells, trained_on, cause):
    with refused("'when'", cause):
        days(cells, trained_on)


def test_words_among_dates_are_missing_and_told_of_once():
    cells = written(DATES, "%Y-%m-%d").fillna("unknown")
    with pytest.warns(bc.BayesclfWarning, match="also 'unknown', taken for missing") as caught:
        np.testing.assert_array_equal(days(cells), DAYS)
    assert len(caught) == 1
    with pytest.warns(bc.BayesclfWarning, match="also 'unknown'"):
        np.testing.assert_array_equal(days(cells, DATES), DAYS)


def test_short_years_that_land_in_the_future_get_a_warning():
    with pytest.warns(bc.BayesclfWarning, match="'6/16/65' is read as 2065-06-16"):
        schema_of(["6/16/65", "7/20/85"])


@pytest.mark.parametrize("empty", [[None], [np.nan], [pd.NaT], [""]])
def test_an_empty_column_of_any_type_is_missing(empty):
    for trained_on in (PARIS, TIMES - DATES):
        assert np.isnan(days(empty, trained_on))


def test_durations_are_days():
    spans = TIMES - DATES[1]
    expected = DAYS + FRACTIONS - DAYS[1]
    for cells in (spans, spans.astype(object), spans.astype("duration[s][pyarrow]")):
        np.testing.assert_array_equal(days(cells), expected)
    np.testing.assert_array_equal(days(spans[:3].astype(str), spans), expected[:3])
    assert schema_of(spans).dates == ()


@pytest.mark.parametrize("cells", [TIMES + pd.Timedelta("20min"), PARIS, TIMES - DATES[1]])
def test_decode_gives_dates_back(cells):
    decoded = schema_of(cells).decode(days(cells)[:, None])["when"]
    assert decoded[:3].tolist() == cells[:3].tolist()
    assert decoded.isna()[3]


def test_declared_categories_and_other_numbers_are_no_dates():
    assert schema_of(written(DATES, "%Y-%m-%d").astype("category")).dates == ()
    assert schema_of([20140105, 20140231]).dates == ()


@pytest.fixture(scope="module")
def weekends():
    rng = np.random.default_rng(0)
    when = pd.Series(pd.date_range("2021-01-01", periods=300))
    return table(when), pd.Series(rng.random(300) < np.where(when.dt.day_of_week > 4, 0.9, 0.1))


def test_a_saved_fit_knows_the_weekend_and_warns_in_dates(weekends, tmp_path):
    X, y = weekends
    bc.AdditiveClassifier().fit(table(written(X["when"], "%d/%m/%Y")), y).save(tmp_path / "m.nc")
    fitted = bc.load(tmp_path / "m.nc")
    friday, saturday = fitted.predict_proba(table(["05/03/2021", "06/03/2021"]))[:, 1]
    assert friday < 0.25
    assert saturday > 0.75
    message = r"has 2201-03-05 in row 0 \(training range 2021-01-01 to 2021-10-27\)"
    with pytest.warns(bc.BayesclfWarning, match=message):
        fitted.predict(table([date(2201, 3, 5)]))


def test_dask_learns_the_order_of_day_and_month_from_all_partitions(weekends):
    X, y = weekends
    # The first partition has no day above 12.
    order = X["when"].dt.day.argsort()
    X, y = X.iloc[order].reset_index(drop=True), y[order].reset_index(drop=True)
    parts = dd.from_pandas(table(written(X["when"], "%m/%d/%Y")), 3)
    fitted = bc.AdditiveClassifier().fit(parts, dd.from_pandas(y, 3))
    expected = bc.AdditiveClassifier().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(fitted.predict_proba(parts).compute(), expected, atol=1e-6)


def test_other_classifiers_still_refuse_dates(weekends):
    with refused("'when' is of type datetime64"):
        bc.LogisticRegression().fit(*weekends)
