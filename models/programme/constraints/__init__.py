"""The programme's rows: a module for each rule. A row's name starts with its rule.

Some rules need no row. A job that must `drain` has no variable for staying, and none has a variable on nodes that
`maintenance` or a `booking` keeps it off.
"""

from gpuplan.models.programme.constraints.capacity import capacity
from gpuplan.models.programme.constraints.eligibility import eligibility
from gpuplan.models.programme.constraints.funded_first import funded_first
from gpuplan.models.programme.constraints.gang import gang
from gpuplan.models.programme.constraints.no_needless_victim import no_needless_victim
from gpuplan.models.programme.constraints.priority import priority
from gpuplan.models.programme.constraints.protection import protection
from gpuplan.models.programme.constraints.reservation import reservation
from gpuplan.models.programme.constraints.resize import resize
from gpuplan.models.programme.constraints.segment import segment
from gpuplan.models.programme.constraints.sif import sif
from gpuplan.models.programme.constraints.waiting import waiting

RULES = (
    *(gang, resize, segment, capacity, eligibility, protection, reservation),
    *(funded_first, priority, no_needless_victim, waiting, sif),
)
