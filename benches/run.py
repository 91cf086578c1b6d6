#!/usr/bin/env python3
"""Measures a `dist` build of cxagent, beside its peers, against a scripted local model.

    install   fetches the peers into $PEERS_DIR
    metrics   overhead, beside the peers (the default)
    aim       ten sandboxed sessions in worktrees that read, edit and test, beside the peers
    stress    crashes, late and stalled clients and provider faults, beside the peers
    features  each feature of cxagent
    scale     cxagent at ten times the usual size

docs/performance.md has the method and the figures.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import metrics
from aim import ten_agents
from drivers import DRIVERS
from drivers.base import Driver, PeerError, Unsupported
from drivers.cxagent import BIN, Cxagent
from metrics import METRICS, Rows
from procs import isolate
from report import Results, table
from stress import STRESS

COMPARED: dict[str, list[metrics.Probe]] = {
    "metrics": METRICS,
    "aim": [ten_agents],
    "stress": STRESS,
}
SOLO = ["features", "scale"]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "suite", nargs="?", default="metrics", choices=["install", *COMPARED, *SOLO]
    )
    parser.add_argument("--only", default="", help="comma-separated peers, probes, or both")
    parser.add_argument("--runs", type=int, help="runs of each probe (3 for metrics, else 1)")
    parser.add_argument("--budget", type=float, default=metrics.BUDGET, help="seconds per run")
    parser.add_argument("--json", action="store_true", help="print every run as JSON")
    args = parser.parse_args()

    only = set(filter(None, args.only.split(",")))
    chosen = {Cxagent.name} if args.suite in SOLO else only
    peers = [p for p in DRIVERS if p.name in chosen] or DRIVERS
    if args.suite == "install":
        install(peers)
        return 0
    probes = probes_of(args.suite)
    known = [*(p.name for p in DRIVERS), *probes]
    if unknown := only.difference(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if Cxagent in peers and not (BIN / "cxagentd").exists():
        parser.error(f"{BIN} has no cxagentd; run `cargo build --profile dist`, or set CXAGENT_BIN")

    isolate()
    metrics.BUDGET = args.budget
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the peer is torn down too
    results: Results = {}
    for name in [name for name in probes if name in only] or probes:
        by_peer = results[name] = {p.name: [] for p in peers}
        for _ in range(args.runs or (3 if args.suite == "metrics" else 1)):
            for peer in peers:  # interleaved, so that a busy spell hits all peers alike
                rows = run_once(f"{name} {peer.name}", partial(probes[name], peer))
                by_peer[peer.name].append(rows)
    versions = {p.name: p.version for p in peers}
    print(
        json.dumps({"versions": versions, "results": results})
        if args.json
        else table(results, peers)
    )
    runs = (run for by_peer in results.values() for each in by_peer.values() for run in each)
    return int(any("FAILED" in run for run in runs))


def probes_of(suite: str) -> dict[str, metrics.Probe]:
    if suite in COMPARED:
        return {probe.__name__: probe for probe in COMPARED[suite]}
    found = pkgutil.iter_modules(importlib.import_module(suite).__path__, f"{suite}.")
    probes = [probe for module in found for probe in importlib.import_module(module.name).PROBES]
    return {probe.__name__: partial(alone, probe) for probe in probes}


def alone(probe: Callable[[], Rows], _: type[Driver]) -> Rows:
    return probe()


def run_once(title: str, probe: Callable[[], Rows]) -> Rows:
    began = time.monotonic()
    try:
        rows = probe()
    except Unsupported as error:
        rows = {"not applicable": str(error)}
    except (PeerError, OSError) as error:
        rows = {"FAILED": f"{type(error).__name__}: {error}"[:300]}
    took, load = time.monotonic() - began, os.getloadavg()[0]
    print(f"{title} ({took:.0f} s, load {load:.1f}): {rows}", file=sys.stderr)
    return rows


def install(peers: list[type[Driver]]) -> None:
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"]
    for peer in (peer for peer in peers if peer.package):
        peer.prefix().mkdir(parents=True, exist_ok=True)
        package = f"{peer.package}@{peer.version}"
        subprocess.run(["npm", "install", "--prefix", peer.prefix(), *flags, package], check=True)


if __name__ == "__main__":
    sys.exit(main())
