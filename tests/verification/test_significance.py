import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats
from statsmodels.stats.multitest import multipletests

from stationcast.verification.significance import Bootstrap, holm, paired_t


def daily_errors(days, correlation, repeats=1000):
    """Autocorrelated from day to day, with a true mean of zero."""
    noise = np.random.default_rng(1).normal(size=(days + 50, repeats))
    return signal.lfilter([1], [1, -correlation], noise, axis=0)[50:]


@pytest.mark.parametrize(("days", "correlation"), [(10, 0), (30, 0.3), (60, 0), (60, 0.5), (300, 0.7)])
def test_intervals_have_about_their_nominal_coverage(days, correlation):
    bootstrap = Bootstrap.over(np.ones(days, bool), horizon=24)
    means = bootstrap.resample(daily_errors(days, correlation)) / days
    low, high = bootstrap.interval(means)
    covered = (low < 0) & (high > 0)

    assert 0.91 < covered.mean() < 0.98
    np.testing.assert_array_equal(bootstrap.p_value(means) > 0.05, covered)


def test_blocks_keep_intervals_honest_where_single_days_would_not():
    errors, whole = daily_errors(300, 0.7), Bootstrap.over(np.ones(300, bool), horizon=24)
    drawn = np.random.default_rng(0).multinomial(300, np.full(300, 1 / 300), 1000)
    single = Bootstrap(np.vstack([np.ones(300), drawn]), days=300, block=1)
    false_alarms = [(each.p_value(each.resample(errors)) < 0.05).mean() for each in (whole, single)]
    assert false_alarms[0] < 0.09 < 0.3 < false_alarms[1]


def test_independent_days_get_the_textbook_standard_error():
    bootstrap = Bootstrap.over(np.ones(9, bool), horizon=24)
    low, high = bootstrap.interval(bootstrap.resample(daily_errors(9, 0, repeats=4000)) / 9)
    # Three blocks of three days leave three degrees of freedom.
    variance = np.mean(((high - low) / 2 / stats.t.ppf(0.975, 3)) ** 2)
    assert variance == pytest.approx(1 / 9, rel=0.07)


@pytest.mark.parametrize(("days", "horizon", "block"), [(100, 24, 10), (16, 24, 4), (16, 121, 6)])
def test_a_block_is_the_root_of_the_days_and_no_shorter_than_the_horizon(days, horizon, block):
    assert Bootstrap.over(np.ones(days, bool), horizon).block == block


def test_only_days_with_cases_are_drawn():
    scored = np.arange(40) % 4 > 0
    weights = Bootstrap.over(scored, horizon=24).weights[1:]
    assert (weights.sum(axis=1) == 30).all()
    assert not weights[:, ~scored].any()


@pytest.mark.parametrize(("days", "horizon"), [(0, 24), (1, 24), (5, 24), (12, 240)])
def test_too_few_days_give_no_interval(days, horizon):
    bootstrap = Bootstrap.over(np.arange(20) < days, horizon)
    assert np.isnan(bootstrap.interval(bootstrap.resample(np.ones(20)))).all()


@pytest.mark.parametrize("p_values", [[0.2], [0.04, 0.001, 0.04, 0.03, 0.7, 0.6, 0, 0.011]])
def test_holm_agrees_with_statsmodels_and_passes_over_missing_tests(p_values):
    adjusted = holm([np.nan, *p_values])
    assert np.isnan(adjusted[0])
    np.testing.assert_allclose(adjusted[1:], multipletests(p_values, method="holm")[1])


@given(seed=st.integers(0, 99), seeds=st.integers(2, 8))
def test_the_paired_test_agrees_with_scipy(seed, seeds):
    one, other = np.random.default_rng(seed).normal(size=(2, seeds, 3))
    expected = stats.ttest_rel(one, other)
    np.testing.assert_allclose(paired_t(one - other), [expected.statistic, expected.pvalue])


def test_models_that_ignore_the_seed_are_not_found_different_by_it():
    assert np.isnan(paired_t(np.full((3, 1), 0.1))).all()
