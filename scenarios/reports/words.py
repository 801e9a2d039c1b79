"""What the report's policies and terms mean, for a reader who has not seen the docs."""

POLICIES = {
    "history": "What really happened: each job starts and ends when the trace says that it did.",
    "greedy": "gpuplan's quick engine. It keeps every rule, but does not search for the best plan.",
    "cpsat": "gpuplan's default engine. It improves greedy's plan with the CP-SAT solver.",
    "milp": "gpuplan's programme, solved with HiGHS in place of CP-SAT.",
    "priority": "Each team has a quota that is never preempted, and may borrow idle GPUs until their owner wants them.",
    "quota": "Each team has a fixed quota, and nothing is lent.",
    "fairtree": "Slurm's fair share with backfill. It is told every job's true length, which Slurm is not.",
    "fairtree-limits": "Slurm's fair share with backfill, which knows only the jobs' time limits.",
    "fifo": "First in, first out. Each job takes the fullest nodes that hold it.",
    "fgd": "First in, first out. Each job goes where it leaves the fewest GPUs that later jobs cannot use.",
    "pods": "No gangs: each instance starts when it fits, and holds its GPUs until the others have started.",
    "compass": "First in, first out. Jobs are moved after every event to keep nodes full, as in COMPASS-ABS.",
}

TERMS = {
    "Owed hours": (
        "At each moment a team is owed the smaller of its share of the working GPUs and what its jobs ask for. "
        "Over a whole run, a team that waits and is paid back later gets them all."
    ),
    "Day by day": "The same, but hours count only on the day on which they were owed.",
    "Occupancy": "The part of the working GPUs' time that jobs held.",
    "Goodput": "Occupancy, less work that was lost to a stop and GPUs held by gangs that had only half started.",
    "Wait": "From when a job could first have started to when it did. p90 is the wait that 9 jobs in 10 stay under.",
    "Completion time": "From when a job could first have started to its end.",
    "Not finished": (
        "Refused, killed, or still there when the run stopped. Such a job counts as waiting until then if it never "
        "started, and as completed once the rest of its work could have been done. Jobs of the warm-up are left out."
    ),
    "First in line": "The waiting job that a team would start next.",
    "Spare work": "Jobs that ask for no protection. They are not charged, and are stopped first.",
    "Debug jobs": "Jobs of up to 8 GPUs that ask for at most 15 minutes of protection.",
    "SIF": (
        "Scheduler-induced fragmentation: the share of nodes that are partly used although a better packing would "
        "have filled or emptied them. 0 is best."
    ),
    "WCC": (
        "The condition that there are enough 1-GPU instances to fill the gaps that odd sizes leave. While it holds "
        "and jobs may move, SIF can be kept within 2/N on N nodes."
    ),
    "Promises": "Dates by which gpuplan said that a waiting job would start.",
}
