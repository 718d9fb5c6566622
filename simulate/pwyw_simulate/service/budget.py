"""The spending cap, which holds with many calls in flight."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pwyw_simulate.errors import StoppedError
from pwyw_simulate.service.request import Request, Usage

# Tokenisers differ, so a prompt is allowed this many times its estimated size.
_MARGIN = 2


class Budget:
    def __init__(self, cap: float | None, spent: float) -> None:
        self.spent = spent
        self._cap, self._reserved, self._in_flight = cap, 0.0, 0
        self._changed = threading.Condition()

    @contextmanager
    def reserving(self, request: Request) -> Iterator[None]:
        """Set aside the most that a call can cost over all its attempts. Near the cap, calls wait."""
        price = None if self._cap is None else request.model.price
        most = price.of(Usage(_MARGIN * request.estimated_tokens, 0, request.max_tokens)) if price else 0.0
        most *= 1 + request.model.endpoint.retries
        with self._changed:
            while self._cap is not None and most and self.spent + self._reserved + most > self._cap:
                if not self._in_flight:
                    raise StoppedError(
                        f"the next call could pass the spending cap of {self._cap:,g} ({self.spent:,.4f} "
                        "spent on this store). Raise spending_cap to go on"
                    )
                self._changed.wait()
            self._reserved += most
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._reserved -= most
                self._in_flight -= 1
                self._changed.notify_all()

    def charge(self, cost: float) -> None:
        with self._changed:
            self.spent += cost
