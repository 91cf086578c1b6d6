"""What the probes of cxagent alone share."""

from __future__ import annotations

import time
from collections.abc import Callable
from statistics import median
from typing import Any, cast

from drivers.cxagent import Cxagent, CxagentClient
from rig import Rig


class Solo(Rig):
    """A rig for cxagent, with `config` merged into its config file."""

    driver: Cxagent

    def __init__(self, config: dict[str, Any] | None = None, *, ask: bool = False) -> None:
        super().__init__(Cxagent, ask=ask)
        self.driver.config = config or {}

    def __enter__(self) -> Solo:
        return self

    def start(self) -> CxagentClient:
        return cast(CxagentClient, super().start())

    def connect(self) -> CxagentClient:
        return cast(CxagentClient, super().connect())

    def warm(self) -> CxagentClient:
        return cast(CxagentClient, super().warm())


def median_ms(action: Callable[[], object], runs: int = 21) -> float:
    def once() -> float:
        began = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - began)

    return median(once() for _ in range(runs))
