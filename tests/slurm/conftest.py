import itertools
from dataclasses import replace

import pytest

from gpuplan.api.adapters.loop import Loop
from gpuplan.api.adapters.settings import Settings
from gpuplan.api.adapters.slurm.act.cluster import SlurmCluster
from gpuplan.api.adapters.slurm.jobs.terms import SiteTerms
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.client import Client
from tests.service.servers import serve
from tests.slurm.lab import ROOT, Lab

_names = itertools.count()


@pytest.fixture(scope="session")
def needs_slurm():
    if not ROOT:
        pytest.skip("needs the Slurm lab: source .ci/slurm.sh as root")


@pytest.fixture(scope="session")
def _lab(needs_slurm, tmp_path_factory):
    """Four racks of four nodes, paired into aggregates. alice may spend red's share and blue's, which are equal."""
    with Lab(tmp_path_factory.mktemp("slurm"), blocks=4, size=4, block_sizes="4,8", accounting=True) as lab:
        lab.run("sacctmgr -i add account red,blue fairshare=50")
        lab.run("sacctmgr -i add user alice account=red,blue defaultaccount=red")
        yield lab


@pytest.fixture
def lab(_lab):
    _lab.clear()
    return _lab


@pytest.fixture(scope="session")
def service(needs_slurm, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("service")) as server:
        yield server.url


@pytest.fixture
def settings():
    """Each test has a cluster of its own at the service, and so an empty ledger."""
    return Settings(name=f"lab{next(_names)}", apply=True, time_limit=10, start_wait=20)


@pytest.fixture
def client(service):
    with Client(service) as client:
        yield client


@pytest.fixture
def epoch(lab, client, settings):
    """Takes one epoch with a new adapter, so that nothing can be carried over in memory."""

    def take(slurm=None, adopt=False, min_runtime=0, **changes):
        cluster = SlurmCluster(slurm or Slurm(lab.prefix), adopt, SiteTerms(min_runtime))
        return Loop(cluster, client, replace(settings, **changes)).epoch()

    return take
