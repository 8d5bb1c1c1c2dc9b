"""Writes tiny seeded checkpoints with the transformers library, and what that library makes of some inputs.

pip install torch torchvision transformers sentencepiece protobuf pillow
python make.py
"""

import json
import shutil
import tempfile
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import torch
import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel

HERE = Path(__file__).parent
WORDS = (HERE / "../../../fixtures/src/words.txt").read_text().split()
CORPUS = [
    *WORDS,
    *["Où est le café", "Grüße aus Köln", "包裹没有送到", "ありがとう 😀", "The 12, it's OK!?."] * 3,
]
TEXTS = [
    "The parcel never came, and it's 12 days late!",
    "Où est le café? Grüße aus Ko\u0308ln.",
    "包裹没有送到。ありがとう",
    "good 😀 bad 👎🏽 \uff2f\uff2b \ufb01ne",
    "  two  spaces\tand\na line ",
    "",
]
SHAPE = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
# The settings of the published RoBERTa models, but for the window.
ROBERTA = {"max_position_embeddings": 66, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
PICTURE_SIDE = 32


def wordpiece() -> Any:
    letters = sorted(set("".join(CORPUS).lower() + "jqxz") - {" "})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{it}" for it in letters), *WORDS]
    return transformers.BertTokenizer(vocab={piece: at for at, piece in enumerate(dict.fromkeys(pieces))})


def byte_level_bpe() -> Any:
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    untrained = transformers.RobertaTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}, merges=[])
    return untrained.train_new_from_iterator([" ".join(CORPUS)], vocab_size=420, show_progress=False)


def unigram() -> Any:
    # A few rules stand in for NFKC, whose table would be larger than the model.
    rules = {it: unicodedata.normalize("NFKC", it) for it in ["o\u0308", "\uff2f", "\uff2b", "\ufb01"]}
    rules |= {"\t": " ", "\n": " "}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = [
            "\t".join(" ".join(f"{ord(it):X}" for it in side) for side in rule) for rule in rules.items()
        ]
        (folder / "rules.tsv").write_text("\n".join(lines) + "\n")
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS),
            model_prefix=str(folder / "sentencepiece.bpe"),
            normalization_rule_tsv=str(folder / "rules.tsv"),
            vocab_size=200,
            hard_vocab_limit=False,
            character_coverage=1.0,
            minloglevel=2,
        )
        return transformers.XLMRobertaTokenizer.from_pretrained(folder)


def save(model: Any, name: str, dtype: torch.dtype) -> Any:
    """Saves `model` with seeded weights, and opens it again in f32.

    The library starts biases at 0, scales at 1 and the rest near 0, which would hide a misread tensor.
    """
    generator = torch.Generator().manual_seed(sum(name.encode()))
    for path, parameter in model.named_parameters():
        noise = torch.randn(parameter.shape, generator=generator)
        if parameter.dim() == 1:
            parameter.copy_(0.2 * noise + (0.0 if path.endswith("bias") else 1.0))
        elif "embeddings" in path and "projection" not in path:
            parameter.copy_(noise * (1.0 if "word" in path else 0.4))
        else:
            parameter.copy_(noise / parameter[0].numel() ** 0.5)
    shutil.rmtree(HERE / name, ignore_errors=True)
    model.to(dtype).save_pretrained(HERE / name)
    return transformers.AutoModel.from_pretrained(HERE / name, dtype=torch.float32).eval()


def rounded(values: torch.Tensor) -> list[float]:
    return [round(value, 4) for value in values.flatten().tolist()]


def write_reference(name: str, cases: list[dict[str, Any]]) -> None:
    lines = [json.dumps(case, ensure_ascii=False, separators=(",", ":")) + "\n" for case in cases]
    (HERE / name / "reference.jsonl").write_text("".join(lines))


def text_backbone(name: str, tokenizer: Any, untrained: Any, dtype: torch.dtype) -> None:
    model = save(untrained, name, dtype)
    tokenizer.save_pretrained(HERE / name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(HERE / name)
    cases = []
    for text in TEXTS:
        batch = tokenizer(text, return_tensors="pt")
        states = model(**batch, output_hidden_states=True).hidden_states
        pooled = torch.cat([state[0].mean(0) for state in states])
        ids = batch["input_ids"][0, 1:-1].tolist()
        last_token = states[-1][0, 1:-1][-1:]
        cases.append({"text": text, "ids": ids, "pooled": rounded(pooled), "last_token": rounded(last_token)})
    write_reference(name, cases)


def image_backbone(name: str, processor: Any, untrained: Any, dtype: torch.dtype) -> None:
    model = save(untrained, name, dtype)
    processor.save_pretrained(HERE / name)
    # The picture has the size that is asked for, so that no resampling filter comes into it.
    picture = Image.open(HERE / "picture.png")
    batch = processor(picture, do_resize=False, do_center_crop=False, return_tensors="pt")
    tokens = model(**batch).last_hidden_state[0]
    pooled = torch.cat([tokens.mean(0), tokens[0]])
    write_reference(name, [{"size": PICTURE_SIDE, "pooled": rounded(pooled), "patches": rounded(tokens[1:])}])


def main() -> None:
    # The checkpoints use each type of float. Some have a task's head, and so a prefix on every name.
    tokenizer = wordpiece()
    config = transformers.BertConfig(vocab_size=len(tokenizer), max_position_embeddings=64, **SHAPE)
    text_backbone("bert", tokenizer, transformers.BertModel(config), torch.float16)
    tokenizer = byte_level_bpe()
    config = transformers.RobertaConfig(vocab_size=len(tokenizer), **SHAPE, **ROBERTA)
    text_backbone("roberta", tokenizer, transformers.RobertaForMaskedLM(config), torch.bfloat16)
    tokenizer = unigram()
    config = transformers.XLMRobertaConfig(vocab_size=len(tokenizer), **SHAPE, **ROBERTA)
    text_backbone("xlm-roberta", tokenizer, transformers.XLMRobertaForMaskedLM(config), torch.float32)

    blocks = np.random.default_rng(0).integers(0, 256, (16, 16, 3), dtype=np.uint8)
    Image.fromarray(blocks).resize((PICTURE_SIDE,) * 2, Image.Resampling.NEAREST).save(HERE / "picture.png")
    colours = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    config = transformers.ViTConfig(image_size=PICTURE_SIDE, patch_size=8, **SHAPE)
    vit = transformers.ViTForImageClassification(config)
    image_backbone("vit", transformers.ViTImageProcessor(), vit, torch.float16)
    # DINOv2 is run on fewer patches than it has positions for, so they are interpolated.
    config = transformers.Dinov2Config(image_size=72, patch_size=8, mlp_ratio=2, **SHAPE)
    dinov2 = transformers.Dinov2Model(config)
    image_backbone("dinov2", transformers.BitImageProcessor(**colours), dinov2, torch.float16)


if __name__ == "__main__":
    with torch.no_grad():
        main()
