"""The service as a process: starting, tokens, load, failing workers and stopping."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from gpuplan.api.service.access import Right, Tokens
from gpuplan.api.service.server import StartError, check_exposure
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner.verify import verify
from tests.service.labs import BUDGETS, NODES, Lab, at, job, ok, snapshot, used
from tests.service.servers import GPUPLAN, environment, serve, wait_until

# Loaded into the server's processes. It makes the solver misbehave as the snapshot's first job is named.
SABOTAGE = """
import os, signal, sys

if "--multiprocessing-fork" in sys.orig_argv:
    from gpuplan.planner import epoch

    def plan(snapshot, engine, time_limit, honest=epoch.plan):
        how = snapshot.jobs[0].id
        if how == "always" or (engine != "greedy" and how == "raise"):
            raise RuntimeError("planted")
        if engine != "greedy" and how.startswith("SIG"):
            os.kill(os.getpid(), getattr(signal, how))
        return honest(snapshot, engine=engine, time_limit=time_limit)

    epoch.plan = plan
"""


@pytest.fixture(scope="module")
def shaky(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shaky")
    (folder / "sitecustomize.py").write_text(SABOTAGE)
    with serve(folder, env={"PYTHONPATH": str(folder)}) as server:
        yield server


@pytest.mark.parametrize(
    ("how", "said"), [("SIGKILL", "lost its worker"), ("SIGSTOP", "no answer"), ("raise", "raised")]
)
def test_a_solver_that_dies_hangs_or_raises_gives_greedys_plan(shaky, how, said):
    given = snapshot() | {"jobs": [job(how)]}
    plan = Plan.model_validate(ok(shaky.http.post("/v1/plan?time_limit=0.1", json=given)))
    assert (plan.solver.engine, plan.solver.status, plan.solver.timed_out) == ("cpsat", "fallback", how == "SIGSTOP")
    assert said in plan.warnings[-1]
    assert plan.start
    assert verify(Snapshot(**given), plan) == []
    assert ok(shaky.http.post("/v1/plan", json=snapshot()))["solver"]["status"] == "optimal"
    assert len(shaky.workers()) == 1


def test_if_greedy_fails_too_nothing_is_stored(shaky):
    lab = Lab(shaky).create()
    assert lab.post(0, job("always", since=-1)).status_code == 503
    assert used(lab.epoch(0, job("x")))["a"] == 0


def test_a_full_queue_says_so_and_shutdown_finishes_what_is_in_hand(tmp_path):
    with serve(tmp_path, "--queue", 1) as server, ThreadPoolExecutor() as threads:
        wait_until(lambda: server.metric("gpuplan_workers_ready") == 1)
        (worker,) = server.workers()
        worker.suspend()
        held = [threads.submit(server.http.post, "/v1/plan", json=snapshot()) for _ in range(2)]
        wait_until(lambda: server.metric("gpuplan_plans_in_flight") == 2)
        refused = server.http.post("/v1/plan", json=snapshot())
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
        assert ok(server.http.get("/healthz")) == {"status": "ok"}
        assert server.metric('gpuplan_requests_total{route="/v1/plan",status="503"}') == 1
        assert ok(server.http.get("/v1/clusters")) == []
        assert [server.http.get("/").status_code, Lab(server).post(0).status_code] == [200, 503]

        # As systemd does it: every process at once.
        server.process.terminate()
        worker.terminate()
        worker.resume()
        assert [ok(reply.result())["solver"]["status"] for reply in held] == ["optimal"] * 2
        assert server.process.wait(60) == 0
    assert not worker.is_running()
    assert server.events()[-1]["event"] == "stopped"
    assert list(server.home.iterdir()) == []


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=60)


def test_a_plan_gets_through_beside_stalled_uploads(plain):
    with ExitStack() as stalled:
        for path in ["/v1/plan", "/v1/clusters/lab/plan"] * 50:
            upload = stalled.enter_context(connect(plain))
            upload.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n".encode())
            # The server asks for the body once a route is reading it.
            upload.sendall(b"Expect: 100-continue\r\n\r\n")
            assert upload.recv(100).startswith(b"HTTP/1.1 100")
            upload.sendall(b"{")
        assert plain.metric("gpuplan_plans_in_flight") == 0
        assert ok(plain.http.post("/v1/plan", json=snapshot()))["start"]


def test_half_sent_headers_time_out_however_they_drip(tmp_path):
    hasty = "from gpuplan.api.service.http import connections; connections.HEADER_SECONDS = 0.5; "
    half = b"POST /v1/plan HTTP/1.1\r\nHost: localhost\r\nSlow: "

    def drip(connection):
        """Whether the server has hung up."""
        with suppress(ConnectionError):
            connection.sendall(b"x")
            return False
        return True

    with serve(tmp_path, program=[*GPUPLAN[:-1], hasty + GPUPLAN[-1]]) as server:
        ok(server.http.get("/healthz"))
        with connect(server) as silent, connect(server) as dripping, connect(server) as reused, connect(server) as slow:
            dripping.sendall(half)
            slow.sendall(half + b"\r\nContent-Length: 2\r\n\r\n{")
            reused.sendall(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert reused.recv(1000).startswith(b"HTTP/1.1 200")
            reused.sendall(half)
            wait_until(lambda: drip(dripping), seconds=30)
            assert (silent.recv(1), reused.recv(1)) == (b"", b"")
            # A body has its own, longer time.
            slow.sendall(b"}")
            assert slow.recv(100).startswith(b"HTTP/1.1 422")


def test_epochs_are_refused_while_the_sqlite_file_is_gone_and_none_is_lost(tmp_path):
    with serve(tmp_path) as server:
        lab, path, aside = Lab(server).create(), server.home / "gpuplan.db", tmp_path / "aside.db"
        lab.epoch(0, job("x", since=-1))
        path.rename(aside)
        for replaced in (False, True):
            assert path.exists() == replaced
            for reply in (lab.post(1, job("x", since=-1)), lab.put(budgets=[])):
                assert (reply.status_code, "deleted or replaced" in reply.json()["message"]) == (503, True)
            path.touch()
        assert ok(server.http.post("/v1/plan", json=snapshot()))["start"]
        aside.replace(path)
        assert used(lab.epoch(1, job("x", since=-1)))["a"] == 16

        (server.home / "gpuplan.db-wal").unlink()
        assert "gpuplan.db-wal, was deleted" in lab.post(2, job("x", since=-1)).json()["message"]
        server.stop()
        server.start()
        assert ok(Lab(server).get())["last_epoch"] == 2


def test_the_default_database_is_made_with_the_first_cluster_and_outlives_a_kill(tmp_path):
    with serve(tmp_path) as server:
        assert Lab(server).post(0).status_code == 404
        assert list(server.home.iterdir()) == []
        Lab(server).create().epoch(0, job("x", since=-1))
        (worker,) = server.workers()
        server.process.kill()
        server.stop()
        wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
        server.start()
        assert used(Lab(server).epoch(1))["a"] == 8
    assert [path.name for path in server.home.iterdir()] == ["gpuplan.db"]


@pytest.mark.postgres
def test_while_the_database_is_away_clusters_get_503_and_the_rest_goes_on(postgres, tmp_path):
    with serve(tmp_path, "--database", postgres.new_database()) as server:
        lab = Lab(server).create()
        lab.epoch(0, job("x", since=-1))
        postgres.stop()
        try:
            assert lab.post(1, job("x", since=-1)).status_code == 503
            assert ok(server.http.post("/v1/plan", json=snapshot()))["start"]
        finally:
            postgres.start()
        assert used(lab.epoch(1, job("x", since=-1)))["a"] == 16


def test_each_token_allows_its_own_routes_and_those_below(tmp_path):
    state = {"now": at(0), "nodes": NODES, "jobs": [job("x")]}
    routes = [
        (Right.ADMIN, "PUT /v1/clusters/lab", {"budgets": BUDGETS}),
        (Right.ADMIN, "PUT /v1/clusters/lab/imports/past", {"usage": []}),
        (Right.PLAN, "POST /v1/clusters/lab/plan", state),
        (Right.PLAN, "POST /v1/plan", state),
        (Right.PLAN, "POST /v1/forecast", state),
        (Right.READ, "POST /v1/clusters/lab/plan?dry_run=true", state),
        *((Right.READ, f"GET {path}", None) for path in ("/", "/metrics", "/v1/clusters")),
        *(
            (Right.READ, f"GET /clusters/lab{p}", None)
            for p in ("", "/budget?id=a", "/nodes", "/queue", "/plans", "/ask", "/calendar", "/epochs/1", "/job?id=x")
        ),
        *(
            (Right.READ, f"GET /v1/clusters/lab{path}", None)
            for path in ("", "/history", "/epochs", "/epochs/1/plan", "/epochs/1/snapshot", "/usage.csv", "/forecast")
        ),
        (Right.ADMIN, "DELETE /v1/clusters/lab", None),
    ]
    with serve(tmp_path, env={right.variable: f"old-{right}, secret-{right}" for right in Right}) as server:
        assert server.http.get("/healthz").status_code == 200
        for needed, route, body in routes:
            for held in range(needed + 1):
                headers = {"Authorization": f"Bearer secret-{held}"}
                status = server.http.request(*route.split(), json=body, headers=headers).status_code
                assert status in ((401,) if held == 0 else (403,) if held < needed else (200, 204)), (route, held)
        assert server.http.get("/").headers["WWW-Authenticate"] == 'Basic realm="gpuplan"'
        assert server.http.get("/", auth=("", "old-1")).status_code == 200
        assert server.http.post("/v1/plan", json=state, auth=("", "old-3")).status_code == 401
    assert "secret" not in server.log.read_text()


def test_a_page_on_another_site_cannot_post(plain):
    assert plain.http.post("/v1/plan", json=snapshot(), headers={"Origin": "http://site.example"}).status_code == 403


@pytest.mark.parametrize(
    "variables", [{"GPUPLAN_READ_TOKEN": ""}, {"GPUPLAN_READ_TOKEN": "t", "GPUPLAN_PLAN_TOKEN": "t"}]
)
def test_doubtful_tokens_are_refused(variables):
    with pytest.raises(ValueError, match=list(variables)[-1]):
        Tokens.from_environment(variables)


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_an_address_beyond_loopback_needs_tokens(address):
    with pytest.raises(StartError, match="--no-tokens"):
        check_exposure(address, guarded=False)
    check_exposure(address, guarded=True)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--port", "TAKEN"], "another --host or --port"),
        (["--database", "missing/folder.db"], "cannot be used"),
        (["--database", "mysql://x"], "SQLite file or PostgreSQL"),
    ],
)
def test_a_service_that_cannot_start_says_why(plain, tmp_path, options, said):
    command = [*GPUPLAN, "serve", "--port", "0", *(one.replace("TAKEN", plain.url.split(":")[-1]) for one in options)]
    ended = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True, timeout=60)
    assert (ended.returncode, said in ended.stderr, "Traceback" in ended.stderr) == (2, True, False)
