from datetime import timedelta

import pytest

from tests.support import play, steady, workload
from tests.synthetic.builder import START, Session


def inferred(*sessions):
    return play(workload(*sessions), policy="inferred", base={})


@pytest.mark.parametrize(("version", "trigger"), [("2.1.20", 155_000), ("2.1.21", 167_000)])
def test_the_clients_version_sets_the_default_trigger(version, trigger):
    assert inferred(steady(1, version=version)).request(1)["trigger"] == trigger


def test_a_threads_own_compaction_shows_its_window():
    played = inferred(Session().human().reads(34).compact().reply())
    assert played.request(1)["trigger"] == 120_000 - 33_000
    assert [event["request_number"] for event in played.events] == [35]


def test_a_thread_that_never_compacted_borrows_from_its_project():
    later = steady(1, name="s2", start=START + timedelta(days=1))
    assert (
        inferred(Session().human().reads(34).compact().reply(), later).requests[-1]["trigger"]
        == 87_000
    )


def test_a_thread_that_ran_past_the_line_had_auto_off():
    assert not inferred(steady(80)).events


def test_failed_attempts_do_not_move_the_trigger():
    session = Session().human().reads(34).compact().reads(29)
    session.notice("Error during compaction").reads(10).reply()
    assert inferred(session).request(1)["trigger"] == 87_000


def test_a_clearing_layer_is_on_only_where_a_boundary_records_it():
    def layers(logged):
        session = Session().human().reads(64).clear(80_000, logged).reply()
        return [event["layer"] for event in inferred(session).events]

    assert (layers(True), layers(False)) == (["micro_size"], [])


@pytest.mark.parametrize("reads", [80, 89], ids=["above the usual line", "at the model's window"])
def test_a_stated_window_keeps_the_reserve_whatever_the_thread_did(reads):
    session = Session(version="2.1.100").human().reads(reads).tool("Bash", 3_000).compact().reply()
    assert inferred(session).totals["compactions"] == 1
    assert play(session, {"window": "120k"}, policy="inferred").request(1)["trigger"] == 87_000


@pytest.mark.parametrize(
    ("passed_up", "compacted"),
    [(10, 55), (50, 2), (10, 100), (100, 40)],
    ids=["below the default size", "just above one passed up", "the default", "above it"],
)
def test_a_recorded_idle_compaction_is_reproduced_at_any_size(passed_up, compacted):
    session = steady(passed_up, version="2.1.358", model="claude-opus-5-6", ttl="1h")
    session.pause(70).human().reads(compacted).reply().pause(54).compact(seconds=0)
    played = inferred(session.pause(10).human().reply().quit())
    assert [each[:2] for each in played.fired] == [(passed_up + compacted + 3, "idle")]
