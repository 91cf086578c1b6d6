"""Works on a ticket of your own tracker, which is a folder of JSON files here.

    python support_agent.py PROJECT TRACKER NUMBER

The agent reads and comments through the tools below. It may edit only the project's `src` folder.
"""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cxagent import Answer, AskDetail, Client, Deny, ToolError, tool


@dataclass
class Ticket:
    title: str
    comments: list[str]


@dataclass
class Tracker:
    folder: Path

    def ticket(self, number: int) -> Ticket:
        """Returns a ticket with its comments."""
        try:
            return Ticket(**json.loads((self.folder / f"{number}.json").read_text()))
        except FileNotFoundError:
            raise ToolError(f"There is no ticket {number}.") from None

    def comment(self, number: int, text: Annotated[str, "Markdown, for the reporter"]) -> str:
        """Adds a comment to a ticket."""
        ticket = self.ticket(number)
        ticket.comments.append(text)
        (self.folder / f"{number}.json").write_text(json.dumps(asdict(ticket)))
        return "Added."


def main(project: str, tracker_folder: str, number: str) -> int:
    tracker = Tracker(Path(tracker_folder))
    source = Path(project, "src").resolve()

    def decide(ask: AskDetail) -> Answer:
        is_edit = ask.after is not None
        if is_edit and ask.paths and all(Path(it).is_relative_to(source) for it in ask.paths):
            return True
        return Deny("Only edits in src are allowed.")

    with Client(name="support-agent") as cx:
        session = cx.session(
            project,
            name=f"ticket-{number}",
            edits="always-ask",
            client_tools=[tool(tracker.ticket), tool(tracker.comment)],
            on_ask=decide,
        )
        turn = session.start(f"Fix ticket {number}, and comment on what you did.", key="fix")
        for event in turn:
            if event.type == "tool.started":
                print(event.summary, flush=True)
        result = turn.wait()
    print(result.text)
    return int(not result.ok)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
