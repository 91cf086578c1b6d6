"""Results as Markdown tables."""

from __future__ import annotations

from statistics import median

from drivers.base import Driver
from drivers.cxagent import Cxagent
from metrics import Rows

Results = dict[str, dict[str, list[Rows]]]  # probe -> peer -> one entry per run

LOWER_IS_BETTER = ("(ms)", "(s)", "(us)", "(MiB)", "(bytes)")
HIGHER_IS_BETTER = "deltas/s at the client"


def table(results: Results, peers: list[type[Driver]]) -> str:
    has_rivals = Cxagent in peers and len(peers) > 1
    head = ["", *(f"{p.name} {p.version}" for p in peers), *["Lead over the best"] * has_rivals]
    lines = [head, ["---"] * len(head)]
    for probe, by_peer in results.items():
        lines.append([f"**{probe}**"] + [""] * (len(head) - 1))
        labels = dict.fromkeys(label for runs in by_peer.values() for run in runs for label in run)
        for label in labels:
            cells = {name: cell(runs, label) for name, runs in by_peer.items()}
            lines.append([label, *map(show, cells.values()), *[lead(label, cells)] * has_rivals])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(runs: list[Rows], label: str) -> float | str:
    """The median of the numbers, or each distinct observation."""
    values = [run[label] for run in runs if label in run]
    if numbers := [v for v in values if not isinstance(v, str)]:
        return median(numbers)
    return " // ".join(dict.fromkeys(str(v).replace("\n", " ") for v in values)) or "-"


def show(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def lead(label: str, cells: dict[str, float | str]) -> str:
    """How many times better cxagent is than the best of the others in this row."""
    numbers = {name: v for name, v in cells.items() if not isinstance(v, str) and v > 0}
    ours = numbers.pop(Cxagent.name, None)
    if ours and numbers and label.endswith(LOWER_IS_BETTER):
        return f"{min(numbers.values()) / ours:.1f}×"
    if ours and numbers and label.endswith(HIGHER_IS_BETTER):
        return f"{ours / max(numbers.values()):.1f}×"
    return ""
