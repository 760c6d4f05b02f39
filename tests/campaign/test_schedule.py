"""The calendar and the forecast of traffic, which need no compiled code."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from almoner.campaign.schedule.calendar import Calendar
from almoner.campaign.schedule.stream import Plan
from almoner.campaign.schedule.traffic import Traffic

NAIVE = {
    "day": lambda day: day,
    "week": lambda day: day.isocalendar()[:2],
    "month": lambda day: (day.year, day.month),
    "quarter": lambda day: (day.year, (day.month - 1) // 3),
    "year": lambda day: day.year,
}
BY_HOUR = np.array([0.1] * 8 + [1.0] * 10 + [4.0] * 4 + [0.5] * 2)
BY_DAY = np.array([1, 1, 1, 1, 1, 0.3, 0.2])


# Santiago changes its clocks at midnight, and Lord Howe by half an hour.
@pytest.mark.parametrize("zone", ["America/Chicago", "America/Santiago", "Australia/Lord_Howe"])
@pytest.mark.parametrize("every", NAIVE)
def test_a_period_ends_just_where_the_local_date_says(zone, every):
    def name(at):
        return NAIVE[every](datetime.fromtimestamp(at, ZoneInfo(zone)).date())

    calendar, at = Calendar(zone), datetime(2031, 12, 1, tzinfo=ZoneInfo(zone)).timestamp()
    last = at + timedelta(430).total_seconds()
    while at < last:
        _, start, at = period = calendar.period(at, every)
        assert name(start - 1) != name(start) == name(at - 1) != name(at)
        assert Calendar(zone).period(np.nextafter(at, 0), every) == period


def arrivals(first_day, days, hourly=20, seed=0):
    random, hours = np.random.default_rng(seed), np.arange(24 * first_day, 24 * (first_day + days))
    counts = random.poisson(hourly * BY_HOUR[hours % 24] * BY_DAY[hours // 24 % 7])
    return np.sort(np.repeat(hours, counts) + random.random(counts.sum())).tolist()


def truth(start, end, hourly=20):
    hours = np.arange(start, end)
    return hourly * (BY_HOUR[hours % 24] * BY_DAY[hours // 24 % 7]).sum()


def seen(times):
    traffic = Traffic()
    for time in times:
        traffic.note(time, None)
    return traffic


def test_a_busy_evening_and_a_quiet_weekend_are_foreseen():
    friday = 24 * 18
    traffic = seen(time for time in arrivals(0, 19) if time < friday + 17)
    for until in friday + 24, friday + 72, friday + 24 * 12:
        forecast = traffic.forecast(friday + 17, 0, None)(until)
        assert forecast == pytest.approx(truth(friday + 17, until), rel=0.15)


@pytest.mark.parametrize(
    "before",
    [
        arrivals(0, 14),  # Then a pause.
        [12.0, *arrivals(49, 14)],  # A trial, long before,
        [24 * 47 + 0.01 * i for i in range(30)] + arrivals(49, 14),  # or shortly before.
        [*arrivals(49, 7), 24 * 400.0, *arrivals(56, 7)],  # A clock that ran ahead.
    ],
    ids=["pause", "early trial", "late trial", "stray"],
)
def test_idle_time_and_stray_clocks_do_not_set_the_pace(before):
    forecast = seen(before).forecast(24 * 63, 0, None)(24 * 70)
    assert forecast == pytest.approx(truth(24 * 63, 24 * 70), rel=0.08)


def test_traffic_that_comes_one_day_a_week_is_no_pause():
    times = [24 * 7 * week + 9 + i / 100 for week in range(4) for i in range(500)]
    assert seen(times).forecast(24 * 28, 0, None)(24 * 42) == pytest.approx(1000, rel=0.2)


def test_a_plan_that_was_wrong_is_forgotten():
    forecast = seen(arrivals(0, 28)).forecast(24 * 28, 0, Plan(0, 24 * 70))(24 * 35)
    assert forecast == pytest.approx(truth(24 * 28, 24 * 35), rel=0.04)


def test_the_plan_is_the_first_guess():
    assert Traffic().forecast(0.0, 0, Plan(3000, 720.0))(240.0) == pytest.approx(1000)


@pytest.mark.parametrize(
    ("days", "until", "more"),
    [
        ([0, 7, 14, 21], 28, 0),  # Weekly, to the end of the week
        ([0, 7, 14, 22], 45, 3),  # or of the month, with one a day late.
        ([0], 31, 4),  # The first is taken to be weekly.
        ([0, 31, 59, 90], 120, 0),
        ([0, 1, 2, 3, 4, 7, 8, 9], 14, 2),  # On working days.
    ],
)
def test_files_are_expected_at_their_usual_spacing(days, until, more):
    traffic = Traffic()
    for day in days[:-1]:
        for left in range(99, -1, -1):
            traffic.note(24 * day + 9.5, left)
    assert traffic.forecast(24 * days[-1] + 8, 100, None)(24 * until) == 100 * (1 + more)
