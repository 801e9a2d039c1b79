"""Saving an edit, or trying it out with the workers that plan and forecast."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from starlette.concurrency import run_in_threadpool

from gpuplan.api.service import logs
from gpuplan.api.service.access import Caller
from gpuplan.api.service.core import Service
from gpuplan.api.service.managing import preview, saving
from gpuplan.api.service.managing.preview import Edited, Side
from gpuplan.api.service.managing.proposals import Edit
from gpuplan.api.service.workers.forecaster import is_soon_forecast
from gpuplan.api.service.workers.orders import Order
from gpuplan.models.schema import Plan
from gpuplan.models.schema.forecast import Forecast

_FORECAST_PATIENCE = 45.0


async def save(service: Service, name: str, edit: Edit, caller: Caller) -> Edited:
    """Raises `InputError` or a `Refusal`. The answer's `change` is None if there was nothing to change."""
    saved = await run_in_threadpool(saving.save, service.database, name, edit, caller)
    if saved.change:
        logs.info("settings changed", cluster=name, version=saved.version, by=caller.name)
    return Edited(**dict(saved))


async def try_out(service: Service, name: str, edit: Edit, caller: Caller, in_haste: bool = False) -> Edited:
    """Nothing is stored. Both epochs are planned as the last one was. `in_haste` leaves out slow forecasts."""
    with service.pool.place():
        settings, last, drafts = await run_in_threadpool(preview.try_out, service.database, name, edit, caller)
        if last is None or drafts is None:
            return Edited(**dict(settings))
        # One at a time, so that a worker stays free for the cluster's own epochs.
        plans = [
            (await service.plan(Order(draft.document, last.engine, last.time_limit, warnings=draft.warnings))).plan
            for draft in drafts
        ]
    change = settings.change
    new_ids = None, change.renamed | change.merged if change else None
    forecasts: list[Forecast | None] = [None, None]
    with suppress(TimeoutError):
        async with asyncio.timeout(_FORECAST_PATIENCE):
            for side in (0, 1) if is_soon_forecast(drafts[0].snapshot) or not in_haste else ():
                forecasts[side] = await service.forecaster.of_trial(
                    name, drafts[side].document, plans[side], new_ids[side]
                )

    def compare() -> Edited:
        before, after = (
            Side(drafts[side].snapshot, Plan.model_validate_json(plans[side]), forecasts[side]) for side in (0, 1)
        )
        return Edited(**dict(settings), preview=preview.compared(last.number, before, after, change))

    return await run_in_threadpool(compare)
