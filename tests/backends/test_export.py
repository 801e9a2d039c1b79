import highspy
import pytest

from gpuplan.models.backends.export import export
from gpuplan.models.programme.linear import Programme
from tests.backends.programmes import AWKWARD_NAMES, knapsack, optimum, tiny

pytestmark = pytest.mark.parametrize("kind", ["lp", "mps"])


def read_back(programme, kind, folder):
    path = folder / f"model.{kind}"
    path.write_text(export(programme, kind), encoding="ascii")
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0)
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    highs.run()
    return highs


def test_highs_finds_the_same_optimum_in_the_file(kind, tmp_path):
    for seed in range(150):
        programme = tiny(seed)
        highs = read_back(programme, kind, tmp_path)
        solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        assert (round(highs.getObjectiveValue()) if solved else None) == optimum(programme), seed


def test_names_stay_apart_whatever_they_hold(kind, tmp_path):
    programme = Programme()
    for worth, name in enumerate(AWKWARD_NAMES * 2):
        programme.require(name, [(programme.variable(name, 5, worth), 1)], upper=1)
    highs, count = read_back(programme, kind, tmp_path), 2 * len(AWKWARD_NAMES)
    assert (highs.getNumCol(), highs.getNumRow()) == (count, count)
    assert highs.getObjectiveValue() == sum(range(count))


def test_names_are_readable(kind, tmp_path):
    programme = Programme()
    start = programme.variable("start[vision/résnet]", 3, 10)
    programme.require("capacity[n01]", [(start, 4)], lower=1, upper=8)
    model = read_back(programme, kind, tmp_path).getLp()
    assert model.col_names_ == ["start_vision_resnet"]
    assert model.row_names_ == ["r_l_capacity_n01_", "r_u_capacity_n01_"]


def test_lines_are_short_enough_for_any_reader(kind):
    assert max(map(len, export(knapsack(500, 2), kind).splitlines())) <= 255
