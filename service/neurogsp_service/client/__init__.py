"""A typed client of the NeuroGSP API. Importing it loads neither NumPy nor the server."""

from neurogsp_service.client.client import Client
from neurogsp_service.client.errors import ApiError, ClientError, JobFailed, Unreachable

__all__ = ["ApiError", "Client", "ClientError", "JobFailed", "Unreachable"]
