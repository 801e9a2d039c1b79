"""A snapshot with the answer that is expected of it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, create_model

from gpuplan.models.objective import TERMS
from gpuplan.models.reading import Document, InputError, read_document
from gpuplan.models.schema import Rights, Snapshot, Weights, fields, scalars
from gpuplan.scenarios import library


def _names_or_count(value: object) -> list[str] | int:
    if isinstance(value, list):
        return [scalars.read_id(name) for name in value]
    try:
        return scalars.read_integer(value)
    except ValueError:
        raise ValueError("is neither a list of jobs nor a count; write [a, b] or 2") from None


_Jobs = Annotated[list[str] | int, BeforeValidator(_names_or_count)]


class ExpectedFragmentation(fields.Record):
    partial_nodes: fields.Count | None = None
    inherent_partial_nodes: fields.Count | None = None
    sif: fields.Amount | None = None
    bound_met: fields.Flag | None = None


class Expectation(fields.Record):
    """Only what is stated is checked."""

    start: _Jobs | None = None
    preempt: _Jobs | None = None
    migrate: _Jobs | None = None
    resize: _Jobs | None = None
    notify: _Jobs | None = None
    charged: _Jobs | None = None
    nodes: dict[fields.Id, fields.NodeList] = Field(default_factory=dict)
    sizes: dict[fields.Id, fields.Count] = Field(default_factory=dict)
    """The instances that jobs hold after the plan."""
    after: dict[fields.Id, list[fields.Id]] = Field(default_factory=dict)
    protected: dict[fields.Id, fields.Time] = Field(default_factory=dict)
    reasons: dict[fields.Id, fields.Id] = Field(default_factory=dict)
    reserved: dict[fields.Id, fields.Time | None] = Field(default_factory=dict)
    stop_at: dict[fields.Id, fields.Time] = Field(default_factory=dict)
    entitled: dict[fields.Id, fields.Amount] = Field(default_factory=dict)
    fragmentation: ExpectedFragmentation = ExpectedFragmentation()
    rights: Rights | None = None
    objective: fields.Integer | None = None
    bound: fields.Integer | None = None
    """What was proved when the objective was pinned. By default the objective itself."""
    weights: Weights | None = None
    """The weights that the objective was pinned with, so that it outlives a change of the defaults."""
    terms: fields.Count | None = None
    """Which objective was pinned. The first release wrote `weights` and not this."""

    @property
    def same_objective(self) -> bool:
        """Whether its `objective` is a value of the function that plans are made for."""
        return self.terms == TERMS or (self.terms is None and self.weights is None)


@dataclass(frozen=True)
class Scenario:
    document: Document
    snapshot: Snapshot
    expect: Expectation | None

    def with_pinned_weights(self) -> Snapshot:
        """Weights that the snapshot's own policy sets still go first."""
        if self.expect is None or self.expect.weights is None:
            return self.snapshot
        policy = self.snapshot.policy
        pinned = self.expect.weights
        # A term that did not exist when the scenario was pinned played no part in its answer.
        unknown = {} if self.expect.same_objective or "lost_work" in pinned.model_fields_set else {"lost_work": 0}
        weights = pinned.model_copy(update=unknown | policy.weights.model_dump(exclude_unset=True))
        return self.snapshot.model_copy(update={"policy": policy.model_copy(update={"weights": weights})})


class _Carried(BaseModel):
    expect: Expectation | None = None


def read_scenarios(arguments: Iterable[str], need_answers: bool) -> dict[str, Scenario]:
    """By name. All are read before any is planned, so that a bad file is reported at once."""
    names = library.short_names(library.find_sources(arguments))
    scenarios = {source: read_scenario(source) for source in names}
    for source, scenario in scenarios.items():
        if need_answers and not (scenario.expect and scenario.expect.model_fields_set - {"weights", "bound", "terms"}):
            raise InputError("states no answer; add `expect`, or have --pin write it", source)
    return {names[source]: scenario for source, scenario in scenarios.items()}


def read_scenario(source: str) -> Scenario:
    """Its answer is under its own `expect`, or under its name in the `expected.yml` beside it."""
    document = library.open_source(source)
    snapshot = document.validate(Snapshot)
    with fields.snapshot_scope(document.value["now"]):
        return Scenario(document, snapshot, document.validate(_Carried).expect or _listed(source))


def _listed(source: str) -> Expectation | None:
    answers = Path(source).parent / library.ANSWERS
    if not (Path(source).is_file() and answers.is_file()):
        return None
    entry: Any = (Expectation | None, Field(None, alias=library.stem(source)))
    listed: Any = read_document(answers).validate(create_model("Answers", expect=entry))
    expect: Expectation | None = listed.expect
    return expect
