"""Makes one change in many folders at once, and checks each.

    python migrate.py 'Replace nose with pytest' 'pytest -q' services/*/

If it is killed, run it again: finished folders are only reported, and running ones are joined.
"""

import asyncio
import hashlib
import sys
from pathlib import Path

from cxagent import AsyncClient, CxagentError


async def migrate(cx: AsyncClient, folder: Path, task: str, check: str) -> bool:
    digest = hashlib.sha256(repr((folder.resolve(), task, check)).encode()).hexdigest()
    try:
        session = await cx.session(
            folder, name=f"migrate-{digest[:16]}", labels={"job": "migrate"}, trust=True
        )
        # Unlike `run`, `start` and `wait` leave the turn running if this program is interrupted.
        turn = await session.start(task, until=check, key="migrate")
        result = await turn.wait()
    except CxagentError as error:
        print(f"{folder}: {error}")
        return False
    print(f"{folder}: {result.outcome}, {len(result.changed_files)} changed")
    return result.ok


async def main(task: str, check: str, *folders: str) -> int:
    # The daemon shares the model's slots among the sessions, so all can start at once.
    async with AsyncClient(name="migrate") as cx:
        passed = await asyncio.gather(*(migrate(cx, Path(it), task, check) for it in folders))
    print(f"{sum(passed)} of {len(passed)} passed")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
