"""Pages for people. They are made on the server, hold no script, and escape every name."""

from gpuplan.api.service.pages.rendering import refusal
from gpuplan.api.service.pages.views import router

__all__ = ["refusal", "router"]
