import itertools

from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._progress import Narrator


def narrate(entries, seconds):
    """Play {tenth of a second: (kind, text)}, and return each line shown with its time."""
    shown, now = [], 0.0
    narrator = Narrator(lambda text: shown.append((now, text)), now)
    for tenth in range(seconds * 10):
        now = tenth / 10
        if tenth in entries:
            narrator.take(*entries[tenth], now)
        narrator.tick(now)
    return shown


def test_a_long_wait_is_never_silent_for_30_s():
    shown = narrate({0: ("status", "drain 41/60 moved")}, 7200)

    assert max(later - earlier for (earlier, _), (later, _) in itertools.pairwise(shown)) < 30
    assert shown[-1][1].startswith("drain 41/60 moved (for 1h59m")


def test_a_flood_of_statuses_is_thinned_and_ends_on_the_latest():
    shown = narrate({tenth: ("status", f"{tenth} moved") for tenth in range(100)}, 15)

    assert len(shown) <= 6
    assert shown[-1][1] == "99 moved"


def test_every_event_is_shown_at_once():
    assert narrate({3: ("event", "a"), 4: ("event", "b")}, 5) == [(0.3, "a"), (0.4, "b")]
