import asyncio
import os
import time

import pytest
from starlette.exceptions import HTTPException

from neurogsp_service import pool
from neurogsp_service.predictions.catalog import Catalog
from neurogsp_worker.registry import Registry


def test_the_model_used_longest_ago_makes_room(server, simulated, tmp_path):
    stored = Registry(server.registry).models.load("simulated")
    store = Registry(tmp_path).models
    for name in "abc":
        store.add(name, stored.model, stored.schema, stored.info.provenance)

    async def use():
        size = (await Catalog(store, 0).served("a", "1")).memory
        catalog = Catalog(store, 2 * size)
        a, twin = await asyncio.gather(catalog.served("a", "1"), catalog.served("a", "production"))
        b = await catalog.served("b", "1")
        assert a is twin is await catalog.served("a", "1")
        await catalog.served("c", "1")
        assert (len(catalog), catalog.memory) == (2, 2 * size)
        assert await catalog.served("a", "1") is a
        assert await catalog.served("b", "1") is not b

    asyncio.run(use())


def test_the_pool_outlives_a_child_and_refuses_a_long_queue(monkeypatch):
    monkeypatch.setattr(pool, "WAITING_PER_PROCESS", 2)

    async def use(processes):
        with pytest.raises(HTTPException, match="503"):
            await processes.run(os._exit, 1)
        calls = [processes.run(time.sleep, 0) for _ in range(3)]
        *done, refused = await asyncio.gather(*calls, return_exceptions=True)
        assert (done, refused.status_code) == ([None, None], 429)

    processes = pool.Pool(1)
    try:
        asyncio.run(use(processes))
    finally:
        processes.close()
