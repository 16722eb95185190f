"""A client for the Wexp service. It does not load the engine."""

from wexp_client.client import Client
from wexp_client.errors import (
    JobError,
    NotFoundError,
    RefusedError,
    ServiceError,
    ServiceWarning,
    UnreachableError,
)
from wexp_client.replies import Dataset, Job, Model, Predictions, Study

__all__ = [
    "Client",
    "Dataset",
    "Job",
    "JobError",
    "Model",
    "NotFoundError",
    "Predictions",
    "RefusedError",
    "ServiceError",
    "ServiceWarning",
    "Study",
    "UnreachableError",
]
