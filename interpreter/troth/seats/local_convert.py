"""SmolLM2 from safetensors to 8-bit GGUF, which is what llama.cpp loads."""

import json
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from ..ir.values import Json

# The model's own template would drop tools, calls and results without a word.
_WITH_TOOLS = """\
<|im_start|>system
{{ messages[0].content + "\\n" if messages[0].role == "system" else "" }}You have these tools:
{% for tool in tools %}{{ tool.function | tojson }}
{% endfor %}Call one as <tool_call>{"name": NAME, "arguments": OBJECT}</tool_call>.<|im_end|>
{% for turn in messages if turn.role != "system" %}<|im_start|>{{ turn.role }}
{{ turn.content or "" }}{% for call in turn.tool_calls or [] %}<tool_call>\
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>\
{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def convert(snapshot: Path, target: Path) -> None:
    config = _json(snapshot / "config.json")
    heads, kv_heads, layers = (
        config[key] for key in ("num_attention_heads", "num_key_value_heads", "num_hidden_layers")
    )
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, snapshot, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, weights in _tensors(snapshot / "model.safetensors"):
        if groups := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
            # llama.cpp wants the two rotary halves of each head interleaved.
            weights = weights.reshape(groups, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        known_as = names.get_name(name, try_suffixes=(".weight",)) or name
        if weights.ndim == 1:
            writer.add_tensor(known_as, weights)
        else:
            writer.add_tensor(known_as, gguf.quantize(weights, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _json(path: Path) -> Json:
    return json.loads(path.read_bytes())


def _add_tokenizer(writer: gguf.GGUFWriter, snapshot: Path, config: Json) -> None:
    tokenizer = _json(snapshot / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    own = _json(snapshot / "tokenizer_config.json")["chat_template"]
    writer.add_chat_template("{% if tools %}" + _WITH_TOOLS + "{% else %}" + own + "{% endif %}")


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    data = np.memmap(path, dtype=np.uint8, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, tensor in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            first, last = tensor["data_offsets"]
            # A bfloat16 is the upper half of a float32.
            widened = np.asarray(data[start + first : start + last]).view(np.uint16).astype(np.uint32) << 16
            yield name, widened.view(np.float32).reshape(tensor["shape"])
