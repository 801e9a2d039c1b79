"""An index of where a segment can be had, and at what price. It follows the placement as that changes."""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from typing import NamedTuple

from gpuplan.models.problem import Gang, Problem, Shape
from gpuplan.models.shapes import PlainShapes
from gpuplan.planner.compass.clearing import Bid, bids
from gpuplan.planner.compass.slots import rack_fit
from gpuplan.planner.compass.terms import Terms
from gpuplan.planner.placement import Placement

_LARGEST_RACK = 72
"""A larger domain is searched node by node for jobs that have no segments."""


class Offer(NamedTuple):
    """Room for one segment. The better offer sorts first."""

    price: float
    waits: int
    fit: int
    unreserved: bool
    """Reserved nodes go first to the jobs that may use them, as the others cannot."""
    rank: tuple[int, ...]
    site: int
    nodes: tuple[int, ...]
    segments: int
    """How many the site could give in all."""


class Sites:
    """The `up` nodes, grouped by domain and GPU type."""

    def __init__(self, problem: Problem, largest: float) -> None:
        groups: defaultdict[Hashable, list[int]] = defaultdict(list)
        for node in problem.up:
            host = problem.hosts[node]
            groups[node if host.domain is None else (host.gpu_type, host.domain)].append(node)
        self.nodes: list[list[int]] = []
        for group in groups.values():
            self.nodes += [group] if len(group) <= largest else ([node] for node in group)
        self.of = [-1] * len(problem.hosts)
        for site, nodes in enumerate(self.nodes):
            for node in nodes:
                self.of[node] = site


class _Bids:
    """Each node's bid for one kind of instance, whatever the size of the segment."""

    def __init__(self, state: Placement, terms: Terms, shape: Shape) -> None:
        self._state, self._terms, self._shape = state, terms, shape
        self._seen = len(state.touched)
        left = state.gpus
        nodes = {node for node in state.problem.up if left[node] >= shape.gpus}
        nodes.update(node for gang in terms.givers() for node in state.where.get(gang, ()))
        self.of = bids(state, terms, shape, nodes)
        self.changed: list[int] = []
        """The nodes whose bids have changed, in order. A trial that was undone leaves nothing here."""

    def sync(self) -> None:
        touched = self._state.touched
        if self._seen < len(touched):
            self.renew(set(touched[self._seen :]))
            self._seen = len(touched)

    def renew(self, nodes: Collection[int]) -> bool:
        """Ask these nodes again, and say whether any bid has changed."""
        known, fresh = self.of, bids(self._state, self._terms, self._shape, nodes)
        changed = [node for node in nodes if fresh.get(node) != known.get(node)]
        for node in changed:
            if node in fresh:
                known[node] = fresh[node]
            else:
                known.pop(node, None)
        self.changed += changed
        return bool(changed)


class _Book:
    """The best offer of each site, in a heap for each GPU type.

    One book holds the sites with no reserved node and serves every job. The others are in a book for each length of
    protection, `until`, so that a new reservation costs only its own sites.
    """

    def __init__(self, state: Placement, bids: _Bids, sites: Sites, segment: int, access: _Access | None) -> None:
        self._state, self._bids, self._sites, self._segment, self._access = state, bids, sites, segment, access
        self._offers: dict[int, Offer] = {}
        self._heaps: defaultdict[str, list[Offer]] = defaultdict(list)
        self.segments: Counter[str] = Counter()
        bids.sync()
        self._seen, self._fences_seen = len(bids.changed), len(state.refenced)
        self._fenced = set(map(sites.of.__getitem__, state.fences))
        self._reprice(self._fenced if access else set(map(sites.of.__getitem__, bids.of)))

    def sync(self) -> None:
        self._bids.sync()
        changed, refenced = self._bids.changed, self._state.refenced
        if self._seen < len(changed) or self._fences_seen < len(refenced):
            site_of = self._sites.of.__getitem__
            if self._fences_seen < len(refenced):
                self._fenced = set(map(site_of, self._state.fences))
            sites = set(map(site_of, changed[self._seen :]))
            sites = sites & self._fenced if self._access else sites - self._fenced
            self._reprice(sites.union(map(site_of, refenced[self._fences_seen :])))
            self._seen, self._fences_seen = len(changed), len(refenced)

    def best(self, gpu_type: str, banned: set[int]) -> Offer | None:
        heap, aside = self._heaps[gpu_type], []
        while heap:
            offer = heap[0]
            if self._offers.get(offer.site) is not offer:
                heapq.heappop(heap)
            elif not banned.isdisjoint(offer.nodes):
                aside.append(heapq.heappop(heap))
            elif offer.price and self._bids.renew(offer.nodes):
                # A victim's price follows its budget's holdings, which change on other nodes too.
                self._bids.renew(self._sites.nodes[offer.site])
                self.sync()
            else:
                break
        found = heap[0] if heap else None
        for offer in aside:
            heapq.heappush(heap, offer)
        return found

    def _reprice(self, sites: Iterable[int]) -> None:
        for site in sites:
            offer, old = self._offer(site), self._offers.get(site)
            if offer == old:
                continue
            gpu_type = self._state.hosts[self._sites.nodes[site][0]].gpu_type
            self.segments[gpu_type] += (offer.segments if offer else 0) - (old.segments if old else 0)
            if offer:
                self._offers[site] = offer
                heapq.heappush(self._heaps[gpu_type], offer)
            else:
                del self._offers[site]

    def _offer(self, site: int) -> Offer | None:
        nodes, fences, access, known = self._sites.nodes[site], self._state.fences, self._access, self._bids.of
        if (access is None) == (site in self._fenced):
            return None
        bids = list(filter(None, map(known.get, nodes)))
        if not bids:
            return None
        if access:
            bids = [bid for bid in bids if fences.get(bid.node, math.inf) >= access.until or bid.node in access.own]
        room = open_nodes = 0
        for each in bids:
            room += each.room
            open_nodes += each.whole
        if room < self._segment:
            return None
        rack = rack_fit(self._segment, open_nodes, len(nodes))
        if self._segment == 1:
            best = min(bids)
            rank = (best.left, best.disturbed_gpus, *rack, best.youth)
            return Offer(best.price, best.waits, best.fit, best.node not in fences, rank, site, (best.node,), room)
        return self._segment_offer(site, sorted(bids), rack, room // self._segment)

    def _segment_offer(self, site: int, bids: list[Bid], rack: tuple[int, ...], segments: int) -> Offer:
        """Free room first, then whatever each node gives, cheapest first."""
        taken = bids[: self._segment]
        if len(taken) < self._segment or any(each.room > 1 for each in taken):
            taken = [each for each in bids for _ in range(each.free_room)]
            for each in bids:
                # A node with some free room bids nothing, though its further instances need victims.
                taken += [each if each.price else each._replace(price=1.0)] * (each.room - each.free_room)
            del taken[self._segment :]
        prices, waiting, fits, _, disturbed, _, nodes, *_ = zip(*taken, strict=True)
        rank = (0, max(disturbed), *rack)
        unreserved = self._state.fences.keys().isdisjoint(nodes)
        return Offer(sum(prices), sum(waiting), max(fits), unreserved, rank, site, nodes, segments)


class _Access(NamedTuple):
    until: float
    own: frozenset[int]


class Stall:
    """The offers open to one job on some terms."""

    def __init__(self, books: list[_Book]) -> None:
        self._books = books

    def gpu_types(self, segments: int) -> list[str]:
        """The types that have this many segments to give."""
        totals: dict[str, int] = {}
        for book in self._books:
            book.sync()
            for gpu_type, count in book.segments.items():
                totals[gpu_type] = totals.get(gpu_type, 0) + count
        return sorted(gpu_type for gpu_type, count in totals.items() if count >= segments)

    def best(self, gpu_type: str, banned: set[int]) -> Offer | None:
        found = None
        for book in self._books:
            book.sync()
            offer = book.best(gpu_type, banned)
            if offer and (found is None or offer < found):
                found = offer
        return found


class Market:
    def __init__(self, state: Placement) -> None:
        self._state = state
        self.plain = PlainShapes(state.problem)
        self._domains = Sites(state.problem, math.inf)
        large = any(len(nodes) > _LARGEST_RACK for nodes in self._domains.nodes)
        self._racks = Sites(state.problem, _LARGEST_RACK) if large else self._domains
        self._bids: dict[Hashable, _Bids] = {}
        self._books: dict[Hashable, _Book] = {}

    def stall(self, gang: Gang, terms: Terms, until: float | None = None) -> Stall:
        """`until` stands in for the end of the job's protection."""
        state, shape = self._state, self.plain[gang.shape]
        books = [self._book(shape, terms, None)]
        if state.fences:
            promise = state.promises.get(gang)
            own = frozenset(promise.nodes if promise else ())
            books.append(self._book(shape, terms, _Access(max(until or gang.until, state.problem.now), own)))
        return Stall(books)

    def _book(self, shape: Shape, terms: Terms, access: _Access | None) -> _Book:
        book = self._books.get((terms, shape, access))
        if book is None:
            kind = terms, shape.gpus, shape.cpus, shape.memory, shape.distinct, shape.makes
            if kind not in self._bids:
                self._bids[kind] = _Bids(self._state, terms, shape)
            sites = self._racks if shape.segment == 1 else self._domains
            book = self._books[terms, shape, access] = _Book(
                self._state, self._bids[kind], sites, shape.segment, access
            )
        return book
