"""The long-lived parts of one API process."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from neurogsp_service.access.authenticator import Authenticator
from neurogsp_service.access.keys import KeyStore
from neurogsp_service.access.rate_limit import RateLimit
from neurogsp_service.audit.trail import AuditTrail
from neurogsp_service.health.metrics import Metrics
from neurogsp_service.health.readiness import Probes
from neurogsp_service.pool import Pool
from neurogsp_service.predictions.catalog import Catalog
from neurogsp_service.predictions.plain_rows import load_kernels
from neurogsp_service.request_log import RequestLog
from neurogsp_service.settings import Settings
from neurogsp_worker.jobs import Jobs

CHORE_INTERVAL_S = 0.4
"""A revoked key stops working, and an audit record reaches the disk, within a second."""
WARM_UP_AFTER_S = 0.5
"""Being ready comes first."""
POOL_MODULES = (
    "neurogsp_service.datasets.storing",
    "neurogsp.readers.assemble",
    "neurogsp.readers.scanning",
    "neurogsp_service.explanations.answers",
)

logger = logging.getLogger(__name__)


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.jobs = Jobs(settings)
        self.registry = self.jobs.registry
        self.keys = KeyStore(self.jobs.database)
        self.authenticator = Authenticator(settings, self.keys)
        self.rate_limit = RateLimit(settings.rate_limit)
        self.audit = AuditTrail(settings.registry)
        self.request_log = RequestLog()
        self.catalog = Catalog(self.registry.models, settings.model_cache)
        self.metrics = Metrics(self.jobs, self.catalog)
        self.pool = Pool(settings.pool_size)
        self.probes = Probes(
            registry=(settings.registry / "models").is_dir,
            audit=self.audit.is_writable,
            keys=lambda: self.authenticator.keys_are_fresh,
            database=self.jobs.stats,
            broker=self.jobs.broker_is_up,
            workers=lambda: self.jobs.stats().live_workers,
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        self.authenticator.refresh()
        stopping = threading.Event()
        # A thread each: a database that hangs must not hold up the audit trail.
        for chore in (self.authenticator.refresh, self.audit.sync, self.request_log.flush):
            threading.Thread(target=_repeat, args=(chore, stopping), daemon=True).start()
        warm_up = threading.Timer(WARM_UP_AFTER_S, self._warm_up)
        warm_up.daemon = True
        warm_up.start()
        try:
            yield
        finally:
            stopping.set()
            warm_up.cancel()
            self.pool.close()
            self.request_log.flush()
            self.audit.close()
            self.jobs.close()

    def _warm_up(self) -> None:
        self.pool.warm_up(*POOL_MODULES)
        load_kernels()


def _repeat(chore: Callable[[], None], stopping: threading.Event) -> None:
    while not stopping.wait(CHORE_INTERVAL_S):
        try:
            chore()
        except Exception:
            logger.exception("%s failed.", chore.__qualname__)
