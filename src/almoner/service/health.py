"""Whether the store answers, found out in a bounded time whatever else is running."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor

from almoner.campaign.campaign import Campaign
from almoner.errors import StoreError

_PATIENCE = 0.8


class Health:
    """It has a thread of its own, and callers share a ping that is under way."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign, self._thread = campaign, ThreadPoolExecutor(1)
        self._ping: Future[None] | None = None

    async def check(self) -> None:
        if self._ping is None or self._ping.done():
            self._ping = self._thread.submit(self._campaign.ping)
        try:
            await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(self._ping)), _PATIENCE)
        except TimeoutError:
            raise StoreError(f"the store did not answer within {_PATIENCE} s") from None
