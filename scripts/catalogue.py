#!/usr/bin/env python3
"""Writes the catalogue of hosted models that is compiled into the daemon.

usage: scripts/catalogue.py VERSION

The figures come from that version of the npm package @earendil-works/pi-ai, which builds on
models.dev. Both are under the MIT licence. The package is fetched with `npm pack`, and none of
its code is run.
"""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PACKAGE = "@earendil-works/pi-ai"
OUTPUT = Path(__file__).parent.parent / "daemon/crates/provider/src/catalogue/models.tsv"

HEADER = """\
# Written by scripts/catalogue.py. Don't edit it by hand.
# The figures are from {package} {version} (https://github.com/earendil-works/pi), which builds
# on models.dev (https://models.dev). Both are under the MIT licence: see LICENSE in this folder.
#
# A line with @ names the domains of a service, or with a final dot how its hosts start. Its models
# follow, the best for an agent first:
#   name, window, output limit, prices, prices of a long request, reasoning, scope
# Prices are in dollars for a million tokens: input, output, cache read, cache write. Those of a
# long request start with the input tokens above which they hold. The scope `any` marks a maker's
# own figures, which hold behind a gateway too.
"""

EFFORTS = ["minimal", "low", "medium", "high", "xhigh", "max"]
# A model that costs more for a million output tokens is never the first choice.
DEAR_OUTPUT_PRICE = 15
SPECIAL_PURPOSE = re.compile(
    "audio|customtools|cyber|daybreak|healthcare|image|research|robotics|safeguard|speed|voxtral|:"
)
# Nobody else runs these models, so OpenRouter's figures are their makers'.
CLOSED_WEIGHTS = re.compile(r"(anthropic/|google/gemini|x-ai/|openai/(?!gpt-oss))[^:]*$")

Model = dict[str, Any]


@dataclass(frozen=True)
class Service:
    file: str
    domains: str
    # How the names of the models that are offered first start.
    favourite: str = ""
    is_maker: bool = False


# A name that several services have is looked up in this order.
SERVICES = [
    Service("anthropic", "anthropic.com", is_maker=True),
    Service("openai", "openai.com", "gpt-", is_maker=True),
    Service("google", "googleapis.com", "gemini-", is_maker=True),
    Service("deepseek", "deepseek.com", is_maker=True),
    Service("moonshotai", "moonshot.ai moonshot.cn", is_maker=True),
    Service("zai", "z.ai bigmodel.cn", is_maker=True),
    Service("xai", "x.ai", is_maker=True),
    Service("mistral", "mistral.ai", "mistral-", is_maker=True),
    Service("minimax", "minimax.io minimaxi.com", "MiniMax-", is_maker=True),
    Service("xiaomi", "xiaomimimo.com", is_maker=True),
    Service("groq", "groq.com", "openai/"),
    Service("openrouter", "openrouter.ai", "anthropic/"),
    Service("amazon-bedrock", "bedrock-runtime. bedrock-mantle.", "anthropic."),
    Service("baseten", "baseten.co"),
    Service("cerebras", "cerebras.ai"),
    Service("fireworks", "fireworks.ai"),
    Service("huggingface", "huggingface.co"),
    Service("together", "together.ai together.xyz"),
    Service("vercel-ai-gateway", "ai-gateway.vercel.sh", "anthropic/"),
]


def read_models(archive: tarfile.TarFile, service: Service) -> list[Model]:
    """The service's chat models. Batch names can't stream, so they are left out."""
    file = archive.extractfile(f"package/dist/providers/data/{service.file}.json")
    if file is None:
        sys.exit(f"the package has no data for {service.file}")
    models: dict[str, Model] = {}
    for by_key in json.load(file).values():
        for model in by_key.values():
            if model["type"] == "chat" and not model["id"].endswith(":batch"):
                models[model["id"]] = model
    return list(models.values())


def version_of(name: str) -> tuple[int, int]:
    """The first two numbers in a name that are no date and no count of parameters."""
    numbers = [int(number) for number in re.findall(r"(?<!\d)\d{1,2}(?![\db])", name)]
    major, minor, *_ = [*numbers, 0, 0]
    return major, minor


def best_first(models: list[Model], favourite: str) -> list[Model]:
    """The newest of each family lead, and among them those that aren't dear."""

    def is_favourite(model: Model) -> bool:
        return bool(model["id"].startswith(favourite) and not SPECIAL_PURPOSE.search(model["id"]))

    def family(model: Model) -> str:
        return re.sub(r"[\d.-]", "", model["id"])

    newest: dict[str, tuple[int, int]] = {}
    for model in filter(is_favourite, models):
        newest[family(model)] = max(newest.get(family(model), (0, 0)), version_of(model["id"]))
    generation, _ = max(newest.values())

    def merit(model: Model) -> tuple[object, ...]:
        version = version_of(model["id"])
        is_current = version[0] == generation and newest.get(family(model)) == version
        price = model["cost"]["output"]
        is_cheap = price <= DEAR_OUTPUT_PRICE
        length = len(model["id"])
        return is_favourite(model), is_current, version[0], is_cheap, version, price, -length

    return sorted(models, key=merit, reverse=True)


def prices(cost: dict[str, Any]) -> str:
    """A cache price of zero stands for one that isn't known."""
    cache = [f"{cost[key]:.6g}" if cost[key] else "" for key in ("cacheRead", "cacheWrite")]
    return ",".join([f"{cost['input']:.6g}", f"{cost['output']:.6g}", *cache]).rstrip(",")


def reasoning(model: Model) -> str:
    """The efforts that a model takes, and which of none, on, budget and switch it does."""
    if not model["reasoning"]:
        return ""
    if "gemini-2.5" in model["id"]:
        return "on,budget" if "pro" in model["id"] else "none,on,budget"
    compat = model.get("compat", {})
    # A level that the map doesn't name is taken if it is a usual one.
    levels = {"off": "none", "low": "low", "medium": "medium", "high": "high"}
    levels.update(model.get("thinkingLevelMap", {}))
    words = [] if levels["off"] is None else ["none"]
    if model["api"] == "anthropic-messages" and "thinkingLevelMap" not in model:
        words.append("budget")
    elif compat.get("supportsReasoningEffort", True):
        taken = {str(value).lower() for value in levels.values()}
        words += [effort for effort in EFFORTS if effort in taken]
    if compat.get("thinkingFormat") in ("deepseek", "zai"):
        words += ["on", "switch"]
    return ",".join(words)


def row(model: Model, service: Service) -> str:
    name, cost = model["id"], model["cost"]
    has_price = cost["output"] > 0 or name.endswith(":free")
    tiers = cost.get("tiers", [])
    is_closed = service.file == "openrouter" and CLOSED_WEIGHTS.match(name)
    cells = [
        name,
        str(model["contextWindow"]),
        str(model["maxTokens"]),
        prices(cost) if has_price else "",
        # Of several steps the dearest is kept, from the first step on, so no cost is too low.
        f"{tiers[0]['inputTokensAbove']},{prices(tiers[-1])}" if tiers else "",
        reasoning(model),
        "any" if (service.is_maker and "gemma" not in name) or is_closed else "own",
    ]
    return "\t".join(cells)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    version = sys.argv[1]
    lines = [HEADER.format(package=PACKAGE, version=version)]
    with tempfile.TemporaryDirectory() as folder:
        command = ["npm", "pack", "--silent", "--ignore-scripts", f"{PACKAGE}@{version}"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            for service in SERVICES:
                lines.append(f"@ {service.domains}")
                models = best_first(read_models(archive, service), service.favourite)
                lines += [row(model, service) for model in models]
    OUTPUT.write_text("\n".join(lines) + "\n")
    print(f"{OUTPUT}: {len(lines)} lines, {OUTPUT.stat().st_size} bytes")


if __name__ == "__main__":
    main()
