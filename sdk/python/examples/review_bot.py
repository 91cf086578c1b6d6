"""Reviews a branch, prints the findings, and fails if one of them blocks the merge.

    python review_bot.py REPOSITORY BASE

If the job is killed, running it again picks up the same review instead of paying for a second.
"""

import subprocess
import sys
from typing import Literal

from pydantic import BaseModel

from cxagent import Budget, Client, protocol


class Finding(BaseModel):
    path: str
    line: int
    severity: Literal["blocker", "remark"]
    message: str


class Review(BaseModel):
    summary: str
    findings: list[Finding]


def git(repository: str, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", repository, *arguments], errors="replace")


def main(repository: str, base: str) -> int:
    start = git(repository, "merge-base", "--", base, "HEAD").strip()
    head = git(repository, "rev-parse", "HEAD").strip()
    with Client(name="review-bot") as cx:
        # Without trust the agent can read, and whatever would need an approval is denied.
        session = cx.session(
            repository,
            name=f"review-{start[:12]}-{head[:12]}",
            labels={"bot": "review"},
            trust=False,
            instructions="You review changes. Report only faults that you have confirmed.",
        )
        result = session.run(
            "Review the attached change.",
            attachments=[protocol.TextAttachment(text=git(repository, "diff", start, head))],
            output=Review,
            budget=Budget(tokens=500_000),
            key="review",
        )
    review = result.raise_for_outcome().output
    assert review is not None
    print(review.summary)
    for finding in review.findings:
        print(f"{finding.path}:{finding.line}: {finding.severity}: {finding.message}")
    return int(any(finding.severity == "blocker" for finding in review.findings))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
