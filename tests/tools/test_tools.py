"""Short versions of the soak, the kills, the large ledger and the fuzzing."""

from tests.service.conftest import database, postgres  # noqa: F401
from tests.thorough import slow
from tests.tools import fuzz, kills, million, soak

pytestmark = slow


def test_eight_clients_get_only_legal_plans(tmp_path):
    figures = soak.soak(tmp_path, tmp_path / "soak.db", seconds=2)
    assert (set(figures["answers"]), figures["illegal_plans"]) == ({200}, 0)


def test_kills_lose_and_double_no_hour(tmp_path, database):  # noqa: F811
    figures = kills.run(tmp_path, database, kills=len(kills.AIMS))
    assert kills.exact(figures), figures


def test_a_full_ledger_stays_bounded_and_loses_no_hour(tmp_path):
    figures = million.run(tmp_path, f"sqlite:///{tmp_path}/full.db", count=4000, days=90, epochs=2)
    assert million.bounded_and_whole(figures), figures


def test_schemathesis_finds_no_server_error(tmp_path):
    code, report, statuses = fuzz.fuzz(tmp_path, tmp_path / "fuzz.db", examples=3, phases="examples,fuzzing")
    assert code == 0, report
    assert {200, 422} <= statuses.keys()
    assert max(statuses) < 500
