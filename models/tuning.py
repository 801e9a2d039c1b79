"""Every number that was chosen for the planner's speed or taste, with its reason.

None decides what is legal or how a plan scores: a change here gives another plan or another time, and every bound
stays true. The numbers that do are in the policy, `objective` and `schema.limits`.
"""

# The search for a proof.

SEARCH_GAP = 0.0009
"""Where a search stops: inside the gap that counts as optimal, with some left for what the repair gives back."""
NEAR_GAP = 0.75
"""The part of that for a search near the linear relaxation, whose own bound is somewhat lower than the true one."""
SMALL_VARIABLES = 120
"""A programme of up to so many is closed to a gap of 0, which takes it a millisecond or two."""
LARGE_VARIABLES = 500
"""With more, a search near the linear relaxation finds good answers sooner than one from greedy's plan."""
BRIEF_WORK = 0.1
"""Deterministic seconds for a search that need not end in a proof. Ten times as much seldom finds more."""
BRIEF_VARIABLES = 1_000
"""On the way to a proof, a larger neighbourhood gets more, by the square of its size: its first dive takes that."""
FINE = 0.001
"""The part of the whole worth that a GPU short of a share costs in a large search: far above what any GPU earns."""
SHORT_ROW = 30
"""A row of up to so many variables is one node's or one leaf's, where a rounding can be made up for."""
CUT_ROUNDS = 6
"""Solves of the linear relaxation, with cuts between them. Racks need four, and more give nothing."""
LEAST_CUT = 0.00005
"""The part of the bound that a round of cuts must take off for another to follow: a twentieth of the optimal gap."""
LEFT_FREE_ABOVE = 18
"""A variable that can exceed a rack's nodes is a total. It follows from the others, so it is never fixed."""
PRESOLVED_VARIABLES = 1_000
"""CP-SAT's presolve costs more than it saves on a neighbourhood with fewer."""
NODES_PER_WORK = 500
"""Branch-and-bound nodes that stand for one deterministic second: HiGHS counts no other work repeatably."""
FINISHING = 1.0
"""The time kept back for finishing, explaining and verifying an answer, in multiples of what greedy took."""
EXPORT_WORK = 10.0
"""Deterministic seconds for each right of an exported programme. Nobody waits on it, but it must end."""

# The size of the programme. A place is a job, or a footprint, on a node.

BY_OWNER_PLACES = 1_000
"""The finest grain has a variable for each place. Up to here it is solved in a fraction of a second."""
EXACT_AT_ONCE_PLACES = 4_000
"""Up to here the exact grain is about as quick as the coarse one, which is then not worth a try."""
EXACT_PLACES = 40_000
"""Past this the exact grain's linear relaxation alone takes seconds."""
NODE_SETS = 12
"""Each set of nodes that some job is kept to multiplies the kinds of node. More than these are rounded up,"""
NODE_STEPS = 6
"""to so many sets."""
MOST_PATTERNS = 1_500
"""Ways to fill a node, over all kinds of node. Each is a variable, and past this sums do nearly as well."""
LEAST_PATTERNS = 70
"""What each kind may have all the same: enough for every packing of an 8-GPU node by GPUs alone."""
MOST_FOOTPRINTS = 100
"""More sizes of instance than this always have too many patterns, so they are not listed."""
MOST_UNCOUNTED = 3_000
"""Where patterns cannot be exact, empty nodes get variables of their own, if that takes no more than this."""
RANKS = 8
"""So many of a queue's priorities, from the highest, are told apart. Slurm gives each job its own."""
HIGHER_CLASSES = 24
"""Classes of a queue that get a row of `priority`, or `funded_first`. Each is long, and the repair does the rest."""
TURNS_AT_ONCE = 12
"""Turns in one solve. Each weighs twice the next, and HiGHS's tolerances blur weights much above 2**12."""

# How long greedy and the repair go on trying.

PATIENCE = 120
"""Searches for victims that may fail in one pass. The queue is in falling worth, so later ones seldom pay."""
LITTLE_PATIENCE = 4
"""The same under a full cap, or with moves, where each search is far dearer."""
PATIENCE_WITH_MOVES = 3
"""Jobs of a class for which moving others may fail. Free room that three cannot gather is too scattered."""
TRIES = 6
"""Candidates tried, the likeliest first, where each costs a whole placement: scopes, partners, substitutes."""
TRIES_BY_MOVING = 3
"""Rooms that are cleared for one job by moves. Each try places all that it moves."""
TRIES_ROUND_WINDOWS = 4
"""A later date can run into another window, and so need other nodes. That seldom happens twice."""
QUICK_TRIES = 40
"""Candidates tried where each costs a look at one node or one job: fillers, stand-ins, targets of a move."""
MOST_QUOTES = 12
"""A gang is priced again when a victim frees nodes elsewhere. Without an end, that is quadratic in its size."""
SECOND_LOOKS = 8
"""How often a node that is dearer than its estimate sends the search on to others."""
ROUNDS_FOR_PRICE = 2
"""The same for a gang, whose nodes are all chosen afresh each time."""
ROUNDS_FOR_ROOM = 6
"""After so many choices that lacked the room, asking every node is quicker than choosing again."""
AS_ESTIMATED = 1.0002
"""A price within this factor of its estimate is not worth a second look."""
FEW_LINES = 60
"""With more kinds of job waiting, a second pass down the queue costs more than it finds."""
FEW_ARRIVALS = 100
"""If a solver's starts cannot all be packed afresh, the smallest so many are one by one. They make the fragments."""
SWAPS_A_NODE = 3
"""Swaps to free one node's stranded GPUs. The first frees most."""
LEAST_SWAP_GAIN = 0.25
"""GPUs that a swap must free. Less is within the error of reckoning by the usual job."""
REPAIR_ROUNDS = 40
"""The repair settles in a few rounds. After so many it only undoes stops and fills room, which must end."""

# Dates.

OPEN_DATES = 8
"""While so many are open, a target earns no new one: each date holds nodes and forces victims."""
OPEN_DATES_BY_CHOICE = 1
"""The same for a job that would fit now at too high a price, of which there are many."""
LONG_QUEUE = 8
"""A date from time limits can idle its nodes for a day. With more jobs waiting, few get it by target."""
FAR_BRIEFER = 4
"""A job that asks for so many times fewer GPU hours than another does not wait behind that one's date by target."""

LATER_TRIES = 5
"""Jobs whose next checkpoint, or time limit, is tried as a later date: the largest. Each is a whole placement."""
WAITING = 0.1
"""GPU hours, lost or idle, that an hour's wait of one GPU is worth. Others use the room meanwhile, so it is little."""

# What the search for room adds to a node's price, in points. COMPASS's fit of a free slot is a few points.

DISPLACES = 1000.0
"""Any room that is not free. It is above the sum of the likings below, so free room always goes first."""
WAITS = 500.0
"""Free room that is only free once a job has exited."""
WANTED_LATER = 300.0
"""A node that another of the job's roles could use: taking it may cost the whole job its start."""
SCARCE = 200.0
"""The node that choosy jobs ask for most: taking it may cost another job its start."""
STRANDED_GPU = 40.0
"""Each GPU left without the CPUs or memory that usual jobs need."""
STRANDED_BY_FUNDED = 2e4
"""The same for a funded job that displaces: a GPU that it strands is worth more than the choice among victims."""
DEAR = 6.0
"""The GPUs that cost a budget most."""
LEFT_OVER = 1.0
"""Victims that free more GPUs than are wanted, which leaves a fragment."""
UNRESERVED = 0.5
"""Reserved nodes go first to the jobs that may use them, as the others cannot."""
LATE_WINDOW = 0.2
"""The node whose maintenance is furthest off, which long jobs need."""
LOPSIDED = 0.1
"""Taking a node's CPUs or memory faster than its GPUs, before any is stranded."""
VICTIM = 0.1
"""Each job that is stopped, so that of two rooms at one price the one with fewer victims is taken."""
RACK = 1e-3
"""Each step of a rack's fit, which should only decide between like nodes."""
POINTS_AN_HOUR = 10
"""What a later date costs for each GPU: enough to decide between like victims, and no more."""
NOTICE_AN_HOUR = 1.0
"""The same for a victim's notice, which the taker must wait out."""
SECOND_LATE = 1e9
"""Each second by which a victim's notice would make a date late: more than any job is worth."""
MOVING_ANYWAY = 1 / 1024
"""Shifting an instance that starts or moves in this plan anyway. Moving one that runs costs 1."""
WITHIN_SHARE = 100
"""How many times dearer a victim is within its share, so that it gives way only if no other will do."""
SOME_WASTE = 0.3
"""The part of a victim's room beyond the taker's needs that is reckoned as lost. Mostly the next job fills it."""

# Exact searches that can be exponential. Past these, each gives its safe answer.

ROLE_ORDERS = 6
"""Orders in which a job's roles are fitted: all of them, for up to three roles."""
SEARCHED_INSTANCES = 200
"""A search takes a stack frame for each instance."""
SEARCH_LOOKS = 20_000
"""Looks at a node in one search for a job's roles, which is some tens of milliseconds."""
SEARCH_STATES = 4_000
"""Sets of instances in one search for the fewest partial nodes. With more, CP-SAT is quicker."""
PATTERN_WORK = 0.2
"""Deterministic seconds that CP-SAT then has."""
EXACT_UP_TO_GPUS = 72
"""A node with more GPUs than a rack has too many patterns for it."""
BULK_UP_TO_GPUS = 8
"""On nodes of up to so many GPUs, most instances are packed by pattern and only the rest are searched."""
SPARED_NODES = 4
"""The nodes of each pattern that are left to that search, which may have a better use for their instances,"""
MOST_SPARED_NODES = 24
"""and up to so many more for the sizes that have run short."""
