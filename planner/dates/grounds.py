"""Who gets a date, and on whose room: by a turn, by a share, by priority, or by room in the budget's target."""

from __future__ import annotations

from collections.abc import Callable

from gpuplan.models import tuning
from gpuplan.models.problem.budgets import PlannedBudget, Share
from gpuplan.models.problem.calendar import PromisedDate, outlasts
from gpuplan.models.problem.jobs import PlannedJob, Right, Tier
from gpuplan.models.problem.precedence import is_of_a_lower_class, outranks, turn_takes
from gpuplan.models.problem.resources import Mask, fits
from gpuplan.models.problem.room import under_caps
from gpuplan.planner.dates.early import Early
from gpuplan.planner.dates.idling import busiest_nodes
from gpuplan.planner.dates.search import Offer, find_checkpoint, find_date, later_terms
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.refusals import Refusals
from gpuplan.planner.search.clearing import givers_on, with_givers_gone
from gpuplan.planner.search.terms import FREE, Basis, Terms, narrowed


def _could_be_within_share(job: PlannedJob) -> bool:
    leaf = job.budget
    return job.part is not None or bool(leaf and leaf.ranked and 0 < job.shape.amount <= job.shape.share.assured(leaf))


def _needs_a_gain(job: PlannedJob, victim: PlannedJob) -> bool:
    """Whether a date by target may cost this victim only if it raises the worth: an equal, or one with work to lose.

    So too an extra, which would otherwise go to whoever asks.
    """
    is_equal = victim.budget is job.budget and victim.tier is job.tier and not outranks(job, victim)
    return job.preempts and (is_equal or victim.extra or bool(victim.period))


class Dates:
    """One round of new dates: before any plan if there is an `early`, and else after the context's."""

    def __init__(self, context: Context, early: Early | None) -> None:
        self._context, self._state, self._early = context, context.state, early
        self._reservations = context.state.reservations
        self._closed: Mask | None = None
        """Nodes that take no new date: those that due jobs have yet to start on, and those that a turn waits for."""
        if early and (due := context.problem.due.values()):
            self._closed = context.state.topology.mask_of(node for date in due for node in date.nodes)
        self._due = under_caps(context.problem.due if early else ())
        self._hopeless = Refusals()
        self._held: dict[tuple[PlannedBudget, Share], int] = {}

    def give_early(self, early: Early) -> None:
        turns = self._context.problem.turns
        for job in early.by_limits:
            self._change_nodes(job)
        self._to_turns()
        for job in turns:
            self._keep_nodes(job, Tier.FUNDED)
        self._to_the_rest(list(early.overtaken.items()))
        for job in turns:
            self._keep_nodes(job, Tier.OVER_BUDGET)
        for job in early.could_wait:
            self._by_checkpoint(job)

    def give_late(self) -> None:
        self._to_turns()
        self._to_the_rest(self._overtaken())

    def _to_turns(self) -> None:
        for job in filter(self._may_ask, self._context.problem.turns):
            self._by_turn(job)

    def _to_the_rest(self, overtaken: list[tuple[PlannedJob, list[PlannedJob]]]) -> None:
        context = self._context
        for job in context.queue(lambda job: _could_be_within_share(job) and self._may_ask(job)):
            self._by_share(job)
        for job, lower in overtaken:
            self._by_priority(job, lower)
        if len(self._reservations.of) < tuning.OPEN_DATES:
            for job in context.queue(self._deserves):
                self._by_target(job)

    def _change_nodes(self, job: PlannedJob) -> None:
        date = self._reservations.of[job]
        self._reservations.drop(job)
        self._reservations.make(job, busiest_nodes(self._state, job, date, self._closed))

    def _may_ask(self, job: PlannedJob) -> bool:
        return (self._early is None or job in self._early.shut_out) and self._is_undated(job)

    def _is_undated(self, job: PlannedJob) -> bool:
        """Whether it is funded, waits with no date, and is within its caps beside all that is held and promised."""
        state, reservations = self._state, self._reservations
        if job.tier is not Tier.FUNDED or job.running or state.holds[job.index] or job in reservations.of:
            return False
        return all(
            self._due[cap] + state.capped[cap] + reservations.capped[cap] + amount <= cap.most
            for cap, amount in job.caps
        )

    def _offer(self, job: PlannedJob, basis: Basis, gives_way: Callable[[PlannedJob], bool]) -> Offer | None:
        return find_date(self._context, job, later_terms(self._context, job, basis, gives_way), self._closed)

    def _promise(self, job: PlannedJob, offer: Offer | None, spares: Right) -> bool:
        """An early date must leave room for the rights from `spares` up. Otherwise the job waits for a late one."""
        if offer is None:
            return False
        new = [date for holder, date in self._reservations.of.items() if holder.right is not Right.DATE]
        if self._early and not self._early.leaves_room_for_rights(job, offer.reservation, spares, new):
            return False
        self._reservations.make(job, offer.reservation)
        return True

    def _by_turn(self, job: PlannedJob) -> None:
        """If only others' dates are in its way, its nodes take no more, so that it gets the next."""
        context, state = self._context, self._state
        terms = later_terms(context, job, context.bases.later, lambda other: turn_takes(job, other))

        def gives_way_later(other: PlannedJob) -> bool:
            """Unprotected work that it could not displace now would give it no later date."""
            holds_by_right = other.turn is not None or other.booked
            return turn_takes(job, other) and not (holds_by_right and other.until <= context.problem.now)

        offer = find_date(context, job, terms, self._closed) or self._offer(job, context.bases.later, gives_way_later)
        if self._promise(job, offer, spares=Right.TURN):
            return
        mark, access = state.mark(), self._reservations.access_at(job, context.problem.now)
        any_node = access._replace(key=(access.key, "reserved too"), mask=context.problem.calendar.open_to(job).mask)
        if self._reservations.of and context.placer.place(job, terms, any_node):
            state.undo(mark)
            for role in job.shape.roles:
                self._closed = role.nodes.mask if self._closed is None else self._closed | role.nodes.mask

    def _keep_nodes(self, job: PlannedJob, tier: Tier) -> None:
        """A turn that stops nobody, and can get no date, keeps the nodes that have the least to empty."""
        context, state, basis = self._context, self._state, self._context.bases.emptying
        if job.preempts or job.tier is not tier or job.right is Right.DATE or job in self._reservations.of:
            return
        if state.cap_in_the_way(job) or context.placer.might_fit(job, FREE.basis):
            return
        if not self._waits_in_vain(job) and self._offer(job, basis, lambda _: True):
            return
        mark, access = state.mark(), self._reservations.access_at(job, context.problem.now, self._closed)
        if context.placer.place(job, Terms(basis, basis.rate, waste=0, frees_caps=False), access):
            kept = Offer(PromisedDate(context.problem.now, state.where[job]), [], pays=True)
            state.undo(mark)
            earlier = self._earlier_turns_with_room(job)
            is_kept = self._promise(job, kept, spares=Right.TURN if tier is Tier.FUNDED else Right.SHARE)
            if is_kept and self._earlier_turns_with_room(job) != earlier:
                self._reservations.drop(job)

    def _earlier_turns_with_room(self, job: PlannedJob) -> list[PlannedJob]:
        """Those that could start in free room, which no later turn may keep from them."""
        earlier = self._context.problem.turns[: job.turn]
        return [other for other in earlier if self._context.placer.might_fit(other, FREE.basis)]

    def _waits_in_vain(self, job: PlannedJob) -> bool:
        """Over budget it gets no date. While funded work queues it waits to be funded again, for up to a lookback."""
        problem, funded_work_queues = self._context.problem, self._early and self._early.shut_out
        is_overdue = (job.turn_at or problem.now) + problem.policy.lookback <= problem.now
        return job.tier is not Tier.FUNDED and (is_overdue or not funded_work_queues)

    def _by_checkpoint(self, job: PlannedJob) -> None:
        """A job that its turn or its share would start now waits a little, if that saves its victims much.

        One that has a later date gets the sooner one in its place.
        """
        context, state = self._context, self._state
        later = self._reservations.of.get(job)
        if not later and (len(self._reservations.of) >= tuning.OPEN_DATES or not self._is_undated(job)):
            return
        leaf, share = job.budget, job.shape.share
        if job.turn is None and leaf and self._held_or_promised(leaf, share) + job.shape.amount > share.assured(leaf):
            return

        def gives_way(other: PlannedJob) -> bool:
            by_share = other.budget is not leaf and state.is_beyond_its_share(other)
            by_right = turn_takes(job, other) if job.turn is not None else by_share
            return other.reclaimable and not other.booked and by_right

        if context.placer.might_fit(job, context.bases.yielding):
            return
        if later:
            self._reservations.drop(job)
        offer = find_checkpoint(context, job, narrowed(context.bases.anything, gives_way, False), self._closed)
        is_sooner = offer and (later is None or offer.reservation.start_by <= later.start_by)
        job.awaits_checkpoint = bool(is_sooner) and self._promise(job, offer, spares=Right.SHARE)
        if later and not job.awaits_checkpoint:
            self._reservations.make(job, later)

    def _by_share(self, job: PlannedJob) -> None:
        """It counts all that its leaf holds or is promised, but for the lower priorities that it would displace."""
        state, bases, leaf, share = self._state, self._context.bases, job.budget, job.shape.share
        if leaf is None or not self._is_undated(job):
            return
        over = self._held_or_promised(leaf, share) + job.shape.amount - share.assured(leaf)
        lower = [other for other in state.of_leaf[leaf] if outranks(job, other)] if leaf.ranked else []

        def taken_by(jobs: list[PlannedJob]) -> int:
            return sum(other.shape.taken_of(share, state.where[other]) for other in jobs if outranks(job, other))

        def of_others(other: PlannedJob) -> bool:
            return other.budget is not leaf or other.tier is Tier.SPARE

        offer = None
        if over <= 0:
            offer = self._offer(
                job, bases.later_outside_shares, lambda o: of_others(o) and state.is_beyond_its_share(o)
            )
        if offer is None and over <= taken_by(lower) and not self._hopeless.cover(leaf, job):
            offer = self._offer(job, bases.later, lambda other: of_others(other) or outranks(job, other))
            if offer is None or over > taken_by(offer.displaced):
                self._hopeless.add(leaf, job)
                return
        self._promise(job, offer, spares=Right.DEBUG)

    def _held_or_promised(self, leaf: PlannedBudget, share: Share) -> int:
        state, reservations = self._state, self._reservations
        if (leaf, share) not in self._held:
            holders = (job for job in state.of_leaf[leaf] if job.tier)
            self._held[leaf, share] = sum(job.shape.taken_of(share, state.where[job]) for job in holders)
        promised = reservations.by_leaf.get(leaf, ())
        return self._held[leaf, share] + sum(job.shape.taken_of(share, reservations.of[job].nodes) for job in promised)

    def _overtaken(self) -> list[tuple[PlannedJob, list[PlannedJob]]]:
        """Each first in line, with the lower priorities of its leaf that the plan starts."""
        state = self._state
        first = (job for job in state.problem.startable if job.turn_at is not None and job.budget and job.budget.ranked)
        starts = {job: [o for o in state.of_leaf[job.budget] if not o.running and outranks(job, o)] for job in first}
        return [(job, lower) for job, lower in starts.items() if lower]

    def _by_priority(self, job: PlannedJob, lower: list[PlannedJob]) -> None:
        """On the room of its leaf's lower priorities and of lower classes, if one of `lower` could keep it out."""
        state, later = self._state, self._context.bases.later.rate
        if not self._is_undated(job) or later is None:
            return
        own = {other: None for other in state.of_leaf[job.budget] if outranks(job, other)}

        def rate(other: PlannedJob) -> float | None:
            gives_way = other in own or (is_of_a_lower_class(other, job) and state.yields(other))
            return later(other) if gives_way else None

        terms = Terms(self._context.bases.unfunded, rate, list(own), frees_caps=False)
        if not job.preempts:
            ending = later_terms(self._context, job, self._context.bases.later, own.__contains__).rate
            terms = terms._replace(rate=lambda other: ending(other) if ending and other in own else None)
        offer = find_date(self._context, job, terms, self._closed)
        if offer and (self._could_lose_its_room(job, offer, lower) if self._early else {*lower} & {*offer.displaced}):
            self._promise(job, offer, spares=Right.SHARE if not job.part else Right.DEBUG)

    def _could_lose_its_room(self, job: PlannedJob, offer: Offer, lower: list[PlannedJob]) -> bool:
        """Whether any of those could start on the offered nodes, and would still be there at the date."""
        state, unfunded = self._state, self._context.bases.unfunded.rate or (lambda _: None)
        date, nodes = offer.reservation
        roles = {role for other in lower if outlasts(other, job, date) for role in other.shape.roles}
        rooms = {node: with_givers_gone(state.left[node], givers_on(state, node, unfunded)) for node in nodes}
        return any(role.nodes.flags[node] and fits(role.need, room) for node, room in rooms.items() for role in roles)

    def _deserves(self, job: PlannedJob) -> bool:
        """Its budget's target has room for half of it beside what is held and promised."""
        state, leaf, problem = self._state, job.budget, self._state.problem
        if (
            leaf is None
            or job.curve is None
            or len(self._reservations.of) >= tuning.OPEN_DATES
            or not self._may_ask(job)
        ):
            return False
        if not job.preempts and len(problem.startable) > tuning.LONG_QUEUE:
            is_starving = leaf.used_gpu_hours <= problem.policy.margin * leaf.entitled_gpu_hours
            if job.turn_at is None or (self._reservations.of and not is_starving) or self._holds_up_briefer_work(job):
                return False
            if is_starving:
                return True
        promised = sum(other.gpus for other in self._reservations.by_leaf.get(leaf, ()))
        return 2 * (leaf.target_gpus - state.tally.held[job.curve] - promised) >= job.gpus

    def _holds_up_briefer_work(self, job: PlannedJob) -> bool:
        """Whether waiting jobs that each ask for far fewer GPU hours would fill its room, were it not promised."""
        state, now = self._state, self._state.problem.now
        most = job.gpus * (job.ends - now) / tuning.FAR_BRIEFER
        waiting = (other for other in state.problem.startable if other.tier and not state.holds[other.index])
        return sum(other.gpus for other in waiting if other.gpus * (other.ends - now) < most) > job.gpus

    def _by_target(self, job: PlannedJob) -> None:
        """It must be worth more than its victims if it would fit now, or if any of them needs that."""
        context, own = self._context, (job.budget, job.preempts)
        if not self._deserves(job):
            return
        fits_now = job.preempts and context.placer.might_fit(job, context.bases.reclaimable)
        if fits_now and len(self._reservations.of) >= tuning.OPEN_DATES_BY_CHOICE:
            return
        if self._hopeless.cover(job.preempts, job) or self._hopeless.cover(own, job):
            return
        overestimates = context.placer.tables.overestimates
        offer = self._offer(job, context.bases.later, lambda other: not outranks(other, job))
        if offer and not offer.pays and (fits_now or any(_needs_a_gain(job, other) for other in offer.displaced)):
            self._hopeless.add(own if not fits_now else job.preempts, job)
        elif not self._promise(job, offer, spares=Right.SHARE):
            self._hopeless.add(job.preempts if context.placer.tables.overestimates == overestimates else own, job)
