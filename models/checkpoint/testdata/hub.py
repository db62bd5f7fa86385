"""Save tiny models as timm and transformers publish them, and score photographs as they do.

hub.py DIR writes DIR/NAME/, and DIR/NAME.safetensors as families.py does.
hub.py hf:OWNER/NAME FILE... prints the class that a published model gives each file.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import timm
import torch
import transformers
from PIL import Image
from timm.models import resnet, vision_transformer
from torch import Tensor, nn

SIDE, MEAN, STD = 32, [0.5, 0.4, 0.3], [0.2, 0.25, 0.3]
NARROW = {"channels": (4, 4, 8, 8), "stem_width": 4, "num_classes": 3}


def results(path: Path, model: nn.Module, logits_of: Callable[[Tensor], Tensor]) -> None:
    with torch.no_grad():
        for name, value in model.eval().state_dict().items():
            if value.is_floating_point():
                value.uniform_(0.5, 1.5) if name.endswith("running_var") else value.normal_(0, 0.4)
    x = torch.rand(2, 3, SIDE, SIDE).requires_grad_()
    logits = logits_of((x - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1))
    (gradient,) = torch.autograd.grad(logits[:, 0].sum(), x)
    safetensors.torch.save_file({"x": x.detach(), "logits": logits.detach(), "gradient": gradient.contiguous()}, path)


def write(folder: Path) -> None:
    torch.manual_seed(0)
    deep = {"stem_type": "deep", "avg_down": True, "cardinality": 2, "base_width": 32}
    for name, model in {
        "resnext50d_32x4d": resnet.ResNet(resnet.Bottleneck, (1, 2, 1, 1), **NARROW, **deep),
        "vit_tiny_patch8_32": vision_transformer.VisionTransformer(
            SIDE, 8, num_classes=3, embed_dim=6, depth=2, num_heads=3
        ),
    }.items():
        results(folder / f"{name}.safetensors", model, model)
        (folder / name).mkdir(exist_ok=True)
        safetensors.torch.save_file(model.state_dict(), folder / name / "model.safetensors")
        cfg = {"input_size": [3, SIDE, SIDE], "mean": MEAN, "std": STD, "crop_pct": 0.9, "interpolation": "bicubic"}
        (folder / name / "config.json").write_text(json.dumps({"architecture": name, "pretrained_cfg": cfg}))
    sizes = {"hidden_size": 8, "intermediate_size": 5, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=SIDE, patch_size=8, id2label={0: "ant", 1: "bee", 2: "cat"}, **sizes)
    vit = transformers.ViTForImageClassification(config)
    results(folder / "vit.safetensors", vit, lambda x: vit(x).logits)
    vit.save_pretrained(folder / "vit")
    size = {"height": SIDE, "width": SIDE}
    transformers.ViTImageProcessor(size=size, image_mean=MEAN, image_std=STD).save_pretrained(folder / "vit")


@torch.no_grad()
def predict(name: str, paths: list[str]) -> None:
    images = [Image.open(path).convert("RGB") for path in paths]
    if name.startswith("timm/"):
        model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        logits = [model(transform(image)[None]) for image in images]
    else:
        model = transformers.AutoModelForImageClassification.from_pretrained(name)
        # The fast one resizes with torchvision, whose pixels may be 1/255 off Pillow's.
        processor = transformers.AutoImageProcessor.from_pretrained(name, use_fast=False)
        logits = [model(**processor(image, return_tensors="pt")).logits for image in images]
    print(torch.cat(logits).argmax(1).tolist())


if __name__ == "__main__":
    if sys.argv[1].startswith("hf:"):
        predict(sys.argv[1][3:], sys.argv[2:])
    else:
        write(Path(sys.argv[1]))
