"""Dates as text are told from codes and ranges."""

import pandas as pd
import pytest

import bayesclf as bc

DAYS = pd.to_datetime(["2014-01-05 10:00", "2014-06-16 17:30", "2015-11-30 08:05"])
FORMATS = """
    %Y-%m-%d | %Y/%m/%d | %Y.%m.%d | %d.%m.%Y | %d.%m.%y | %m/%d/%y | %d/%m/%Y | %d-%m-%y | %Y%m%d
    %d-%b-%Y | %d-%b-%y | %d%b%Y | %d %B %Y | %b-%Y | %b-%y | %B %Y | %d-%b | %Y-%b-%d | %Y-%m
    %m/%Y | %YM%m | %G-W%V | %b %d, %Y | %A, %B %d, %Y | %Y-%m-%dT%H:%M:%SZ | %Y%m%dT%H%M%S
    %Y-%m-%d %H:%M:%S.%f+01:00 | %m/%d/%y %I:%M %p | %a, %d %b %Y %H:%M:%S GMT | %d%b%Y:%H:%M:%S
    %a %b %d %H:%M:%S %Y
"""


def fit(values):
    X = pd.DataFrame({"when": [*values] * 2})
    return bc.NaiveBayes().fit(X, [0] * len(values) + [1] * len(values))


@pytest.mark.parametrize("form", FORMATS.strip().replace("\n", "|").split("|"))
def test_dates_in_any_usual_form_get_the_warning(form):
    with pytest.warns(bc.BayesclfWarning, match="'when' holds dates"):
        fit(DAYS.strftime(form.strip()))


@pytest.mark.parametrize(
    "values",
    [
        ["6/16/14", "7/1/14"],
        ["January 1st, 2014", "Sept. 22nd, 2014"],
        ["2014Q1", "2014Q2"],
        [*DAYS.date],
        [*DAYS.strftime("%Y-%m-%d"), "unknown"],
    ],
)
def test_so_do_their_kin(values):
    with pytest.warns(bc.BayesclfWarning, match="'when' holds dates"):
        fit(values)


@pytest.mark.parametrize(
    "values",
    [
        ["10-19", "20-29", "30-39"],
        ["1-5", "6-10", "11-12"],
        ["1990-1999", "2000-2009"],
        ["Jan", "Feb", "May", "December"],
        ["Monday", "Tuesday"],
        ["Q1", "Q2"],
        ["1.2.10", "1.3.11", "2.1.12"],
        ["20-45-77", "40-47-84"],
        ["1234-56-78", "4321-65-87"],
        ["A-2014", "B-2015"],
        ["1/2", "3/4"],
        ["market 12", "marina 14"],
    ],
)
def test_codes_ranges_and_names_of_months_are_plain_categories(values):
    assert fit(values).params_.sizes["level"] == len(values)
