import random
from functools import cache

from gpuplan.models.inherent import by_patterns, inherent_partial_nodes


@cache
def fewest_partial(size, instances, loads=()):
    """Try every node for every instance."""
    if not instances:
        return sum(load < size for load in loads)
    *rest, gpus = instances
    choices = {
        tuple(sorted((*loads[:i], load + gpus, *loads[i + 1 :])))
        for i, load in enumerate((*loads, 0))
        if load + gpus <= size
    }
    return min(fewest_partial(size, tuple(rest), choice) for choice in choices)


def test_the_count_equals_an_exhaustive_packing():
    rng = random.Random(1)
    for _ in range(400):
        size = rng.choice([3, 4, 5, 6, 7, 8, 8, 10, 16])
        instances = sorted(rng.randrange(1, size) for _ in range(rng.randrange(10)))
        counts = tuple(instances.count(gpus) for gpus in range(size))
        assert inherent_partial_nodes(counts, 10) == fewest_partial(size, tuple(instances)), counts


def test_packing_in_bulk_equals_the_pattern_programme():
    rng = random.Random(2)
    for _ in range(600):
        size = rng.choice([3, 5, 6, 7, 8, 8, 8])
        counts = (0, *(rng.randrange(rng.choice([1, 1, 5, 25, 200])) for _ in range(size - 1)))
        assert inherent_partial_nodes(counts, 10**6) == by_patterns(counts, 10**6), counts


def test_many_awkward_instances_on_large_nodes():
    # 7+6+3 and 6+5+5 fill a node of 16: 100 of each leave only the 13, which has no 3 to spare.
    counts = [0] * 16
    counts[3], counts[5], counts[6], counts[7], counts[13] = 100, 200, 200, 100, 1
    assert inherent_partial_nodes(tuple(counts), 300) == 1
