"""OpenAI's Whisper weights for CTranslate2, without PyTorch: `python -m tests.whisper openai/whisper-base FOLDER`."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer


def convert(name, folder):
    source = Path(snapshot_download(name, allow_patterns=["*config.json", "tokenizer.json", "model.safetensors"]))
    weights = {key.removeprefix("model."): each for key, each in load_file(source / "model.safetensors").items()}
    config, generation = (json.loads((source / f"{part}config.json").read_text()) for part in ("", "generation_"))

    def linear(target, *names):
        target.weight = np.concatenate([weights[f"{each}.weight"] for each in names])
        no_bias = np.zeros(config["d_model"], np.float32)
        target.bias = np.concatenate([weights.get(f"{each}.bias", no_bias) for each in names])

    def norm(target, name):
        target.gamma, target.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(target, name, *groups):
        norm(target.layer_norm, f"{name}_layer_norm")
        for part, group in zip(target.linear, groups, strict=True):
            linear(part, *(f"{name}.{letter}_proj" for letter in group))

    spec = WhisperSpec(
        *(config[f"{side}_{size}"] for side in ("encoder", "decoder") for size in ("layers", "attention_heads"))
    )
    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        norm(stack.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            name = f"{side}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", "qkv", ["out"])
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", "q", "kv", ["out"])
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights["decoder.embed_tokens.weight"]

    vocabulary = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    spec.register_vocabulary(sorted(vocabulary, key=vocabulary.get))
    spec.config.suppress_ids, spec.config.suppress_ids_begin = (
        generation[f"{when}suppress_tokens"] for when in ("", "begin_")
    )
    spec.config.alignment_heads, spec.config.lang_ids = (
        generation["alignment_heads"],
        sorted(generation["lang_to_id"].values()),
    )
    spec.validate()
    spec.optimize("int8")
    Path(folder).mkdir(parents=True, exist_ok=True)
    spec.save(str(folder))
    shutil.copy(source / "tokenizer.json", folder)
    return Path(folder)


if __name__ == "__main__":
    convert(*sys.argv[1:])
