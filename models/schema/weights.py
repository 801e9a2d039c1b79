"""The objective's terms, as a snapshot's policy may set them."""

from pydantic import BaseModel, ConfigDict


class Weights(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
