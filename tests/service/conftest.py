import itertools
import os

import pytest

from tests.service.labs import DIVISIONS, NAMED_TOKENS, Lab
from tests.service.postgres import postgres_server
from tests.service.servers import serve

KINDS = ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]
NAMES = (f"lab{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def postgres():
    if "GPUPLAN_TEST_POSTGRES" not in os.environ:
        pytest.skip("set GPUPLAN_TEST_POSTGRES to the folder of PostgreSQL's programs")
    with postgres_server(os.environ["GPUPLAN_TEST_POSTGRES"]) as server:
        yield server


def new_database(request, folder):
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{folder}/test.db"


@pytest.fixture(params=KINDS)
def database(request, tmp_path):
    """The URL of an empty database of each kind."""
    return new_database(request, tmp_path)


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """A shared server with default settings."""
    with serve(tmp_path_factory.mktemp("plain"), "--workers", 2) as server:
        yield server


@pytest.fixture(scope="module", params=KINDS)
def server(request, tmp_path_factory):
    """A shared server on each kind of database."""
    if request.param == "sqlite":
        yield request.getfixturevalue("plain")
        return
    folder = tmp_path_factory.mktemp("server")
    with serve(folder, "--database", new_database(request, folder)) as server:
        yield server


@pytest.fixture
def lab(server):
    return Lab(server, next(NAMES)).create()


@pytest.fixture(scope="session", params=KINDS)
def trusting(request, tmp_path_factory):
    """A shared server that takes an epoch of any date."""
    folder = tmp_path_factory.mktemp("trusting")
    with serve(folder, "--database", new_database(request, folder), "--clock-tolerance", 10**12) as server:
        yield server


@pytest.fixture
def trusting_lab(trusting):
    return Lab(trusting, next(NAMES)).create()


@pytest.fixture(scope="session")
def staffed(tmp_path_factory):
    """A shared server with named tokens. Its own client has the admin token of the environment."""
    (tokens := (folder := tmp_path_factory.mktemp("staffed")) / "tokens.yaml").write_text(NAMED_TOKENS)
    with serve(folder, "--tokens", tokens, env={"GPUPLAN_ADMIN_TOKEN": "operator"}) as server:
        server.http.headers["Authorization"] = "Bearer operator"
        yield server


@pytest.fixture
def divided(staffed):
    """north has the teams a and b, and south has c."""
    return Lab(staffed, next(NAMES)).create(DIVISIONS)
