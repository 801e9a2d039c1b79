"""The bundled scenarios get their pinned answers, and the two solvers agree on generated ones."""

import pytest

from gpuplan.models.reading import as_snapshot
from gpuplan.models.schema import Weights
from gpuplan.planner.engines import solver
from gpuplan.scenarios import library
from gpuplan.scenarios.bench.generator import by_name
from gpuplan.scenarios.regress.check import check, repeatable_plan, wrong_decisions
from gpuplan.scenarios.regress.scenario import read_scenario

BUNDLED = library.examples() | library.cases()


@pytest.mark.parametrize("engine", ["cpsat", "milp", "greedy"])
@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_scenario(name, engine):
    scenario = read_scenario(str(BUNDLED[name]))
    assert scenario.expect.objective is not None
    assert scenario.expect.weights.model_fields_set == set(Weights.model_fields)
    assert check(scenario, engine) == []


@pytest.mark.parametrize("name", [f"{kind}-s{seed}" for kind in ("hgx-48", "nvl-108") for seed in range(3)])
@pytest.mark.parametrize("end", ["", "-reserved"])
def test_highs_agrees_with_cp_sat(name, end):
    snapshot = as_snapshot(by_name(name + end))
    cpsat, milp = (repeatable_plan(snapshot, engine).solver for engine in ("cpsat", "milp"))
    assert (cpsat.status, milp.status) == ("optimal", "optimal")
    assert max(cpsat.objective, milp.objective) <= min(cpsat.bound, milp.bound)


BEATS_GREEDY = [name for name, path in library.cases().items() if "\n# Optimum: " in path.read_text(encoding="utf-8")]


def test_ten_cases_have_their_optimum_worked_out():
    assert len(BEATS_GREEDY) >= 10


@pytest.mark.parametrize("name", BEATS_GREEDY)
def test_a_case_fails_if_the_solvers_answer_is_thrown_away(name, monkeypatch):
    scenario = read_scenario(str(BUNDLED[name]))
    found = repeatable_plan(scenario.snapshot, "cpsat").solver
    assert found.status == "optimal"
    assert (found.rights.rank, found.objective) > (found.greedy_rights.rank, found.greedy_objective)
    monkeypatch.setattr(solver, "realise", lambda *_: None)
    assert list(wrong_decisions(scenario.expect, repeatable_plan(scenario.snapshot, "cpsat"), scenario.snapshot))
