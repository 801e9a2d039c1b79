"""The loop on a real API server: watches wake it, and no job's step holds up another's."""

import pytest

from gpuplan.api.adapters.k8s.client import mirror, server
from tests.adapters.looping import NEVER, looping, metric
from tests.k8s.builders import funded, gang, node, pod
from tests.service.servers import wait_until

pytestmark = pytest.mark.k8s


@pytest.mark.parametrize("page", [1, 500], ids=["long lists", "short lists"])
def test_a_new_pod_an_end_and_a_new_node_each_wake_the_loop(lab, monkeypatch, page):
    monkeypatch.setattr(server, "PAGE", page)
    lab.create(node("n0"), node("cpu", 0), pod("first"), pod("second"))
    with looping(lab.adapter(interval=NEVER).loop):
        wait_until(lambda: lab.nodes_of("first") and lab.reason("second"))
        lab.remove(*lab.pods("first"))
        wait_until(lambda: lab.nodes_of("second"))
        lab.create(pod("third"))
        wait_until(lambda: lab.reason("third"))
        lab.create(node("n1"))
        wait_until(lambda: lab.nodes_of("third"))


def test_a_slow_victim_holds_up_nobody_and_its_successor_takes_other_room(lab):
    lab.create(node("n0"), node("small", 1), *gang("victim", 1, annotations={"lab/lingers": "yes"}))
    adapter = lab.adapter(interval=NEVER, stop_wait=NEVER)
    with looping(adapter.loop):
        lab.wait_for("victim", 1, "Running")
        lab.create(pod("heir", team="b", annotations=funded(600)))
        wait_until(lambda: not lab.nodes_of("victim"))
        lab.create(pod("unrelated", 1))
        wait_until(lambda: lab.nodes_of("unrelated"))
        assert not lab.nodes_of("heir")
        lab.create(node("n1"))
        assert wait_until(lambda: lab.nodes_of("heir")) == ["n1"]
        assert lab.pods("victim")


def test_while_a_victim_exits_and_nothing_happens_nothing_is_written(lab):
    lab.create(node("n0"), *gang("victim", 1, annotations={"lab/lingers": "yes"}))
    adapter = lab.adapter(interval=0.1)

    def writes_in_ten_epochs():
        adapter.writes.clear()
        epochs = metric(adapter.loop, "epoch_seconds_count")
        wait_until(lambda: metric(adapter.loop, "epoch_seconds_count") > epochs + 10)
        return [address for _, address, dry_run in adapter.writes if not dry_run]

    with looping(adapter.loop):
        lab.wait_for("victim", 1, "Running")
        lab.create(pod("heir", team="b", annotations=funded(600)))
        wait_until(lambda: not lab.nodes_of("victim"))
        writes_in_ten_epochs()
        assert writes_in_ten_epochs() == []
        lab.remove(*lab.pods("victim"))
        wait_until(lambda: lab.nodes_of("heir"))


def test_a_check_finds_what_a_watch_has_missed(lab, monkeypatch, caplog):
    monkeypatch.setattr(server, "PAGE", 1)
    monkeypatch.setattr(mirror, "CHECK_EVERY", 0.5)
    monkeypatch.setattr(mirror, "LONGEST_LAG", 0.2)
    lab.create(node("n0"), node("n1"))
    scheduler = lab.adapter().scheduler
    watch = scheduler.server.watch
    scheduler.server.watch = lambda *where: (event for event in watch(*where) if event["type"] != "ADDED")
    scheduler.read()
    lab.create(node("n2"))
    wait_until(lambda: len(scheduler.read().nodes) == 3)
    assert "the watch has missed" in caplog.text
