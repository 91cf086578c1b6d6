"""The peers. To add one, write a module like `codex.py` and list its driver here."""

from drivers.base import Driver
from drivers.codex import Codex
from drivers.cxagent import Cxagent
from drivers.opencode import Opencode
from drivers.pi import Pi

DRIVERS: list[type[Driver]] = [Cxagent, Codex, Opencode, Pi]
