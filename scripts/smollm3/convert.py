"""Turns the published weights of SmolLM3 into a 4-bit GGUF file, without PyTorch."""

# These packages are installed only for the conversion, so a checkout may lack them.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 - It teaches numpy the bfloat16 in which the weights are stored.
import numpy
from numpy.typing import NDArray
from safetensors import safe_open
from tqdm import tqdm

ARCHITECTURE = gguf.MODEL_ARCH.SMOLLM3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="the downloaded repository")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    config = read_json(arguments.weights / "config.json")
    writer = gguf.GGUFWriter(arguments.output, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])
    describe_network(writer, config)
    describe_vocabulary(writer, arguments.weights, config)
    add_weights(writer, arguments.weights, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def head_size(config: dict[str, int]) -> int:
    return config["hidden_size"] // config["num_attention_heads"]


def describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name("SmolLM3-3B")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_rope_dimension_count(head_size(config))
    for key, add in {
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "max_position_embeddings": writer.add_context_length,
        "num_attention_heads": writer.add_head_count,
        "num_hidden_layers": writer.add_block_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
        "vocab_size": writer.add_vocab_size,
    }.items():
        add(config[key])


def describe_vocabulary(writer: gguf.GGUFWriter, weights: Path, config: dict[str, Any]) -> None:
    tokenizer = read_json(weights / "tokenizer.json")
    by_id = {
        number: (text, gguf.TokenType.NORMAL)
        for text, number in tokenizer["model"]["vocab"].items()
    }
    for token in tokenizer["added_tokens"]:
        # Servers hide control tokens, and must still see <tool_call>.
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        by_id[token["id"]] = (token["content"], kind)
    texts, kinds = zip(*(by_id[number] for number in range(config["vocab_size"])), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_token_list(texts)
    writer.add_token_types(kinds)

    special = gguf.SpecialVocab(weights, load_merges=True)
    special.add_special_token["bos"] = False
    special.chat_template = Path(__file__).with_name("template.jinja").read_text("utf-8")
    special.add_to_gguf(writer, quiet=True)


def add_weights(writer: gguf.GGUFWriter, weights: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(ARCHITECTURE, config["num_hidden_layers"])
    shard_of = read_json(weights / "model.safetensors.index.json")["weight_map"]
    for source, shard in tqdm(shard_of.items(), unit="tensor", mininterval=2):
        with safe_open(weights / shard, framework="numpy") as tensors:
            values = tensors.get_tensor(source).astype(numpy.float32)
        name = names.get_name(source, try_suffixes=[".weight"])
        if name is None:
            raise SystemExit(f"{source} is no tensor of SmolLM3")
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            values = pair_rotary_rows(values, head_size(config))
        precision = precision_for(name)
        writer.add_tensor(name, gguf.quantize(values, precision), raw_dtype=precision)


def pair_rotary_rows(values: NDArray[numpy.float32], size: int) -> NDArray[numpy.float32]:
    """Transformers rotates a head's first half against its second; ggml rotates neighbours."""
    rows = numpy.arange(len(values)).reshape(-1, 2, size // 2)
    return values[rows.transpose(0, 2, 1).ravel()]


def precision_for(name: str) -> gguf.GGMLQuantizationType:
    if "norm" in name:
        return gguf.GGMLQuantizationType.F32
    # The embedding is also the output layer, where rounding shows most.
    if name == "token_embd.weight":
        return gguf.GGMLQuantizationType.Q8_0
    return gguf.GGMLQuantizationType.Q4_0


if __name__ == "__main__":
    main()
