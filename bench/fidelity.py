"""How close the backbones' output is to the transformers library's in f32, on real texts and pictures."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file

from common import data_folder, example, print_table, read_column

TEXT_MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": ["emobank", "banking77", "goemotions"],
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": ["emobank", "sib200/deu", "chinese_cvat"],
    "FacebookAI/roberta-base": ["emobank", "goemotions"],
}
IMAGE_MODELS = ["facebook/dinov2-small", "google/vit-base-patch16-224"]
KERNELS = {"default": "0", "portable": "1"}
TEXTS_PER_SET = 100
PICTURES_PER_SET = 12
# The shortest window among the models: a longer text is cut up, and has no one reference.
MOST_TOKENS = 128

# Each input's tokens, and the vector that stands for all of it.
Reference = list[tuple[torch.Tensor, torch.Tensor]]


def spaced(items: list[str], count: int) -> list[str]:
    return items[:: len(items) // count][:count]


def compare(kind: str, model: str, inputs: list[str], reference: Reference) -> Iterator[list[str]]:
    """A row of the table for each kernel. Tokens that differ from the library's fail on their number."""
    for kernel, portable in KERNELS.items():
        with tempfile.TemporaryDirectory() as folder:
            listing, out = Path(folder, "inputs.json"), Path(folder, "out.safetensors")
            listing.write_text(json.dumps(inputs))
            form = "text" if kind == "text" else 224
            example("encode", form, model, listing, out, env={"HEDGEROW_PORTABLE": portable})
            ours = load_file(out)
        by_token, by_input = [], []
        for index, (tokens, whole) in enumerate(reference):
            found = ours[f"tokens.{index}"].float().view(tokens.shape)
            by_token.append(torch.cosine_similarity(found, tokens))
            by_input.append(torch.cosine_similarity(ours[f"pooled.{index}"][-len(whole) :], whole, dim=0))
        cosines = [torch.stack(by_input), torch.cat(by_token)]
        figures = [f"{figure:.5f}" for cosine in cosines for figure in (cosine.mean(), cosine.min())]
        yield [model.split("/")[1], kernel, *figures]


def compare_text(data: Path, name: str, sets: list[str]) -> Iterator[list[str]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    columns = [read_column(data / "text" / folder / "train.csv", "text") for folder in sets]
    texts = [text for column in columns for text in spaced(column, TEXTS_PER_SET)]
    texts = [text for text in texts if len(tokenizer(text).input_ids) <= MOST_TOKENS]
    states = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0] for text in texts]
    return compare("text", name, texts, [(state[1:-1], state.mean(0)) for state in states])


def compare_images(data: Path, name: str) -> Iterator[list[str]]:
    model = transformers.AutoModel.from_pretrained(name)
    processor = transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
    mean, deviation = torch.tensor(processor["image_mean"]), torch.tensor(processor["image_std"])
    sets = [sorted(map(str, data.glob(f"images/{folder}/train/*/*"))) for folder in ["flowers", "cifar10"]]
    paths = [path for paths in sets for path in spaced(paths, PICTURES_PER_SET)]
    states = []
    with tempfile.TemporaryDirectory() as folder:
        # Both sides get the same pixels: JPEG decoders differ by a level here and there.
        copies = [f"{folder}/{index}.png" for index in range(len(paths))]
        for path, copy in zip(paths, copies, strict=True):
            picture = Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)
            picture.save(copy)
            pixels = (torch.from_numpy(np.array(picture)) / 255 - mean) / deviation
            states.append(model(pixels.permute(2, 0, 1)[None]).last_hidden_state[0])
        yield from compare("image", name, copies, [(state[1:], state[0]) for state in states])


def main() -> None:
    data = data_folder()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    rows = [row for name, sets in TEXT_MODELS.items() for row in compare_text(data, name, sets)]
    rows += [row for name in IMAGE_MODELS for row in compare_images(data, name)]
    print_table(["Model", "Kernel", "Inputs: mean", "least", "Tokens: mean", "least"], rows)


if __name__ == "__main__":
    main()
