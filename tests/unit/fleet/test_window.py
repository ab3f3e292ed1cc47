from datetime import datetime

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.window import why_closed


# 1 January 2027 is a Friday.
@pytest.mark.parametrize(
    ("window", "moment", "is_open"),
    [
        ("", "2027-01-01T12:00Z", True),
        ("9:00-17:00", "2027-01-01T09:00Z", True),
        ("9:00-17:00", "2027-01-01T17:00Z", False),
        ("Mon-Fri 22:00-04:00", "2027-01-02T03:59Z", True),
        ("Mon-Fri 22:00-04:00", "2027-01-02T22:00Z", False),
        ("Mon-Fri 22:00-04:00", "2027-01-04T03:00Z", False),
        ("fri - Monday 00:00 - 24:00", "2027-01-03T23:59Z", True),
        ("Sat, Sun 00:00-24:00", "2027-01-01T23:59Z", False),
        ("Sat 00:00-01:00 Europe/Paris", "2027-01-01T23:30Z", True),
        ("Sat 00:00-01:00 Europe/Paris", "2027-07-02T23:30Z", False),
        ("Mon 01:00-02:00; Fri 11:00-13:00 UTC;", "2027-01-01T12:00Z", True),
    ],
)
def test_a_window_is_open_when_it_says(window, moment, is_open):
    assert (not why_closed(window, datetime.fromisoformat(moment).timestamp())) is is_open


@pytest.mark.parametrize(
    "window",
    [
        "at night",
        "25:00-04:00",
        "10:00-10:00",
        "Mo 1:00-2:00",
        "Mon- 1:00-2:00",
        "1:00-2:00 Mars/Olympus",
        "1:00-2:00 /etc/passwd",
        "1:00-2:00 Europe",
        "00:00-24:00; never",
        "1:00-2:00;" * 1000,
    ],
    ids=lambda window: window[:24],
)
def test_a_bad_window_is_refused_even_while_a_part_is_open(window):
    with pytest.raises(InputError, match="is not a maintenance window"):
        why_closed(window, 0)
