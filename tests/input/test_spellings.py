from datetime import UTC, date, datetime, timedelta

import pytest

from gpuplan.models.reading import compress_hosts, expand_hosts, format_duration, parse_duration, parse_time

NOON = datetime(2026, 10, 9, 12, tzinfo=UTC)
DURATIONS = {
    0: [0, "0", "0s", "PT0S", "00:00:00"],
    90: [90, 90.0, "90", "9e1", "90s", "1.5m", "1m30s", "0:01:30", timedelta(seconds=90)],
    5400: ["1h30m", "1H 30M", " 1.5h ", "1h30m0s", "1 hour, 30 minutes", "PT1H30M", "pt90m", "01:30:00", "0-1:30"],
    93_600: ["1d2h", "P1DT2H", "1-02:00:00", "1-2", "26:00:00", "1 day, 2:00:00"],
    604_800: ["7d", "1w", "P1W", "7 days"],
}


@pytest.mark.parametrize(("text", "seconds"), [(text, s) for s, texts in DURATIONS.items() for text in texts])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("text", "said"),
    [
        *[
            (text, "not a duration")
            for text in ("", "h", "1x", "1h30", "P", "PT", "P1M", "1:75:00", "nan", "--1", True)
        ],
        (float("nan"), "not a duration"),
        ("1:30", "1h30m or 1m30s"),
        ("-5m", "negative"),
        (-1, "negative"),
        ("1e999", "too long"),
        (10**400, "too long"),
    ],
)
def test_what_is_no_duration(text, said):
    with pytest.raises(ValueError, match=said):
        parse_duration(text)


def test_durations_print_in_their_largest_units():
    assert [format_duration(s) for s in (0, 59.6, 5400, 90_061)] == ["0s", "1m", "1h30m", "1d1h1m1s"]


@pytest.mark.parametrize(
    "text",
    [
        "2026-10-09T12:00:00Z",
        "2026-10-09t12:00:00z",
        "2026-10-09T12:00:00.000000000Z",
        "2026-10-09 12:00",
        "2026-10-09 14:00:00+02",
        "2026-10-09T06:30:00-0530",
        "2026-10-09 12:00:00 UTC",
        "2026-10-09 14:00:00 +0200 CEST",
        "2026-10-09T14:00:00+02:00[Europe/Paris]",
        "2026/10/9 12:00 PM",
        "20261009T120000Z",
        "Fri, 09 Oct 2026 12:00:00 GMT",
        1791547200,
        "1791547200",
        1791547200000,
        datetime(2026, 10, 9, 12),
    ],
)
def test_times(text):
    moment = parse_time(text)
    assert (moment, moment.tzinfo) == (NOON, UTC)


def test_dates_leap_seconds_and_the_ends_of_the_calendar():
    assert parse_time("2026-10-09") == parse_time(date(2026, 10, 9)) == NOON.replace(hour=0)
    assert parse_time("2026-10-09T11:59:60Z") == NOON - timedelta(seconds=1)
    for never in ("9999-12-31T23:59:59-08:00", "9999-12-31T23:59:59.9999999Z"):
        assert datetime.fromtimestamp(parse_time(never).timestamp(), UTC).year == 9999
    assert parse_time("0001-01-01T00:00:00+02:00").year == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("01/02/2026", "which is the day"),
        (20261009, "a date or Unix seconds"),
        *[(t, "not a time") for t in ("", "noon", "2026-02-30", "2026-10-09+02:00", "2026-10-09 12:00 EST", -1, 1e99)],
    ],
)
def test_what_is_no_time(text, said):
    with pytest.raises(ValueError, match=said):
        parse_time(text)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("gb01", "gb01"),
        ("gb[08-10]", "gb08 gb09 gb10"),
        ("n[9-11,3,3]", "n9 n10 n11 n3 n3"),
        ("r[1-2]n[01-02]-ib", "r1n01-ib r1n02-ib r2n01-ib r2n02-ib"),
        ("login, a%s[1-2]", "login a%s1 a%s2"),
    ],
)
def test_host_ranges(text, names):
    assert expand_hosts(text) == names.split()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        *[(text, "not a host range") for text in ("n[1-", "n]", "n[]", "n[a-c]", "n[[1]]", ",", "n[1,]")],
        ("n[5-2]", r"write \[2-5\]"),
        ("n[1-999999999999999999]", "too many"),
        ("a[1-999]b[1-999]", "too many"),
        ("n" * 255 + "[1-2]", "too long"),
    ],
)
def test_what_is_no_host_range(text, said):
    with pytest.raises(ValueError, match=said):
        expand_hosts(text)


def test_hosts_compress_in_their_order():
    assert compress_hosts(["n09", "n10", "n11", "n03", "login", "r1n1", "r1n2"]) == "n[09-11,03],login,r1n[1-2]"
