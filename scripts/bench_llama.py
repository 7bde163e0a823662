"""Times llama.cpp on one thread, on a dense model that does the work of a Needle generation.

    python scripts/bench_llama.py GENERATION FOLDER

scripts/bench_engine.py --llama runs this, in an environment with llama-cpp-python and gguf. It
prints tokens a second as JSON, each at its best setting: 4-bit or ternary weights, with flash
attention on or off.
"""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import gguf
import llama_cpp
import numpy as np

VOCABULARY = 8192
HEAD_WIDTH = 64
PROMPT_TOKENS = 400
NEW_TOKENS = 64
# It makes prefill quicker, and decoding slower.
FLASH_ATTENTION = llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED, llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED


@dataclass
class Shape:
    layers: int
    width: int
    kv_heads: int
    feed_forward: int  # stands for the attention's gate, the lanes, the engrams and the MLP


SHAPES = {2: Shape(27, 512, 4, 256), 3: Shape(20, 768, 2, 384)}


def write_model(path: Path, shape: Shape, kind: str) -> None:
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(shape.layers)
    writer.add_context_length(2048)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_head_count(shape.width // HEAD_WIDTH)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("no_vocab")

    def add_matrix(name: str, rows: int, cols: int, kind: str) -> None:
        # Ternary weights come in blocks of 256.
        stored = gguf.GGMLQuantizationType[kind if cols % 256 == 0 else "Q4_0"]
        values = random.standard_normal((rows, cols), np.float32) / cols**0.5
        writer.add_tensor(f"{name}.weight", gguf.quants.quantize(values, stored), raw_dtype=stored)

    width, kv_width, inner = shape.width, shape.kv_heads * HEAD_WIDTH, shape.feed_forward
    add_matrix("token_embd", VOCABULARY, width, "Q4_0")
    writer.add_tensor("output_norm.weight", np.ones(width, np.float32))
    for layer in range(shape.layers):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", np.ones(width, np.float32))
        for name, rows, cols in [
            ("attn_q", width, width),
            ("attn_k", kv_width, width),
            ("attn_v", kv_width, width),
            ("attn_output", width, width),
            ("ffn_gate", inner, width),
            ("ffn_up", inner, width),
            ("ffn_down", width, inner),
        ]:
            add_matrix(f"blk.{layer}.{name}", rows, cols, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def speeds(path: Path, flash_attention: int) -> tuple[float, float]:
    """Prefill and decode, after a first run to warm up."""
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    options = llama_cpp.llama_context_default_params()
    options.n_threads = options.n_threads_batch = 1
    options.n_ctx = 512
    options.flash_attn_type = flash_attention
    context = llama_cpp.llama_init_from_model(model, options)

    def seconds_for(count: int) -> float:
        tokens = (llama_cpp.llama_token * count)(*range(4, 4 + count))
        start = time.perf_counter()
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, count)) != 0:
            sys.exit(f"llama.cpp could not run {path}")
        return time.perf_counter() - start

    seconds_for(32)
    llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), True)
    prefill = PROMPT_TOKENS / seconds_for(PROMPT_TOKENS)
    return prefill, NEW_TOKENS / sum(seconds_for(1) for _ in range(NEW_TOKENS))


def main() -> None:
    generation, folder = int(sys.argv[1]), Path(sys.argv[2])
    results = []
    for kind in ("Q4_0", "TQ2_0"):
        path = folder / f"dense{generation}-{kind}.gguf"
        if not path.exists():
            write_model(path, SHAPES[generation], kind)
        results += [speeds(path, setting) for setting in FLASH_ATTENTION]
    prefill, decode = map(max, zip(*results, strict=True))
    print(json.dumps({"prefill": prefill, "decode": decode}))


if __name__ == "__main__":
    main()
