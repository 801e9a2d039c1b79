"""How large an input may be. The figures lie well above real clusters, and keep the planner's arithmetic in range."""

BYTES = 64 * 2**20
DEPTH = 32
VALUES = 5_000_000
"""Values in one document, with every YAML alias counted at its full size."""
ALIASED_VALUES = 1_000_000

NODES = 200_000
BUDGETS = 20_000
JOBS = 200_000
CLUSTER_GPUS = 1_000_000
NODE_GPUS = 1_024
INSTANCES = 1_000_000
"""In one job; also the entries of all runs and reservations together, once their host ranges are spelled out."""
INSTANCE_GPUS = 100_000
ROLES = 100
LIMITS = 200_000
BOOKINGS = 10_000
WINDOWS = 1_000
"""Maintenance windows of a node, and boosts of a budget."""
USERS = 100_000
RESOURCE_NAMES = 100
"""Named resources that the jobs of one snapshot ask for."""
RANGE_HOSTS = 200_000
ENTRIES = 1_000
"""Labels of a node, and keys, values and GPU types that a job selects."""

NAME_CHARACTERS = 1_024
HOST_CHARACTERS = 255
NUMBER_CHARACTERS = 100
COUNT = 10**12
RESOURCE = 10**9
AMOUNT = 10**15

SECONDS = 10**12
POLICY_SECONDS = 36_500 * 86_400
FIRST_YEAR = 1970
LAST_YEAR = 9000
"""For the times that the planner adds durations to."""

FAULTS = 1_000
"""Checking a list stops once it has shown this many."""
