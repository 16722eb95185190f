"""The base of every part of a model file."""

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    """Frozen and finite, with no unknown field and no value converted from another type."""

    model_config = ConfigDict(
        frozen=True, strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
