"""The service follows a run through its resizes, and a broken gang back into the queue."""

from tests.service.labs import at, job, used


def nodes(count, down=()):
    return [{"id": f"n{n}", "gpus": 8, "state": "down" if n in down else "up"} for n in range(1, count + 1)]


def train(*on, **fields):
    return job("train", since=0, on=on, **fields) | {"instances": 4, "min_instances": 2}


def test_a_run_is_charged_by_what_it_holds_and_its_page_says_why(lab):
    lab.nodes = nodes(4)
    assert lab.epoch(0, train("n1", "n2"))["resize"][0]["reason"] == "grown"
    grown = train("n1", "n2", "n3", "n4")
    assert used(lab.epoch(1, grown))["a"] == 32
    (shrink,) = lab.epoch(2, grown, job("new", "b"))["resize"]
    (freed,) = {"n3", "n4"} - set(shrink["nodes"])
    assert used(lab.epoch(3, train(*shrink["nodes"]), job("new", "b", since=2, on=[freed])))["a"] == 88
    assert lab.planned("train")["run"]["resizes"] == 1
    page = lab.page("/job", id="train")
    assert "2 to 4 instances of 8 GPUs" in page
    assert page.index("Its sizes") < page.rindex("grows onto n[3-4]")
    assert f"24 n[1-{'3' if freed == 'n4' else '2,4'}] train gives up room on {freed} for new" in page


def test_a_resize_that_is_not_carried_out_changes_no_charge(lab):
    lab.nodes = nodes(4)
    assert [used(lab.epoch(hours, train("n1", "n2")))["a"] for hours in (0, 1, 2)] == [0, 16, 32]


def test_a_replacement_shows_among_its_sizes(lab):
    def gang(*on):
        return job("train", since=0, on=on, replace_lost=True)

    lab.nodes = nodes(3)
    lab.epoch(0, gang("n1", "n2"))
    lab.nodes = nodes(3, down=[1])
    assert lab.epoch(1, gang("n1", "n2"))["resize"][0]["nodes"] == ["n3", "n2"]
    assert used(lab.epoch(1.5, gang("n3", "n2")))["a"] == 24
    assert "16 n[2-3] train has lost n1, gets a replacement on n3" in lab.page("/job", id="train")


def test_a_broken_gang_keeps_its_claim_while_it_exits_and_then_starts_by_it(lab):
    lab.nodes, rival = nodes(3, down=[1]), job("rival", "b", instances=2, submitted_at=at(-99))
    lab.epoch(0, job("gang", since=0, on=["n1", "n2"]), rival)
    assert lab.epoch(0.01, job("gang", since=0, on=["n1", "n2"], run={"stopping": True}), rival)["start"] == []
    (start,) = lab.epoch(0.02, job("gang", instances=2, restarts=1), rival)["start"]
    assert (start["job"], start["by"]) == ("gang", "date")
