"""Pages for people. They are made on the server, hold no script, and escape every name."""

from fastapi import APIRouter

from gpuplan.api.service.pages import managing, views
from gpuplan.api.service.pages.rendering import refusal

router = APIRouter(include_in_schema=False)
router.include_router(views.router)
router.include_router(managing.router)

__all__ = ["refusal", "router"]
