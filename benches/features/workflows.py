"""What a workflow adds to the time of its agents' model."""

from __future__ import annotations

from drivers.base import write_file
from metrics import Rows, require
from solo import Solo, median_ms

CONFIG = {"experimental": {"workflows": True}}
AGENTS = 128
HEADER = 'let meta = #{ name: "many", description: "Starts many agents" };\n'
BODIES = {
    "side by side": "let all = []; all.pad(budget(), #{ prompt: args.prompt }); parallel(all);",
    "one by one": "while budget() > 0 { agent(args.prompt); }",
}


def many_agents() -> Rows:
    """A whole run against a model that answers at once. It must add under 200 ms."""
    with Solo(CONFIG) as rig:
        client = rig.warm()

        def once() -> None:
            session, child = client.new_session(), rig.mock.script()
            args = {"prompt": child.prompt}
            client.call("workflow/start", sessionId=session, name="many", args=args, handOver=False)
            run = client.call("workflow/wait", sessionId=session)
            require(run["status"] == "completed", f"the run has {run['status']}")
            require(len(child.requests()) == AGENTS, "not every agent asked the model once")

        rows: Rows = {"agents": AGENTS}
        for name, body in BODIES.items():
            write_file(rig.driver.config_dir / "workflows" / "many.rhai", HEADER + body)
            before = rig.tree.cpu()
            rows[f"{name}, with the model's time (ms)"] = median_ms(once, 5)
            rows[f"{name}, CPU of the daemon (ms)"] = 1000 * (rig.tree.cpu() - before) / 5
        return rows


PROBES = [many_agents]
