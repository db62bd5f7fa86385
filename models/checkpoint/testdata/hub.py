"""Save tiny models as timm and transformers publish them, and score photographs as they do.

hub.py DIR writes DIR/NAME/, and DIR/NAME.safetensors as families.py does. DIR/variants.json
has other forms of their settings and weights, with the logits that each gives DIR/photographs.
hub.py hf:OWNER/NAME FILE... prints the class that a published model gives each file.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import timm
import torch
from PIL import Image
from timm.models import resnet, vision_transformer
from torch import Tensor, nn

SIDE, MEAN, STD = 32, [0.5, 0.4, 0.3], [0.2, 0.25, 0.3]
NARROW = {"channels": (4, 4, 8, 8), "stem_width": 4, "num_classes": 3}

PHOTOGRAPHS = [(40, 80), (60, 40), (44, 40)]  # Libraries round the last one's crop differently.

STATISTICS = {"image_mean": MEAN, "image_std": STD}
SQUARE = {"height": SIDE, "width": SIDE}
PROCESSORS = [
    {"size": SIDE},
    {"feature_extractor_type": "ViTFeatureExtractor", "size": [SIDE, SIDE], "image_mean": 0.4, "image_std": 0.3},
    {"image_processor_type": "ViTImageProcessorFast", "size": SQUARE, "crop_size": None, "do_center_crop": None},
    {"size": {"shortest_edge": 36}, "do_center_crop": True, "crop_size": SQUARE, "do_normalize": False},
    {"size": SIDE, "default_to_square": False, "do_center_crop": True, "crop_size": SIDE},
    {"size": SIDE, "do_rescale": False, "image_mean": [120, 110, 100], "image_std": 60},
    {"size": SIDE, "rescale_factor": 1 / 127.5, "do_normalize": False},
    {"do_resize": False, "do_center_crop": True, "crop_size": SIDE},
    {"feature_extractor_type": "CLIPFeatureExtractor", "size": SIDE, "crop_size": SIDE},
    {"image_processor_type": "CLIPImageProcessor", "crop_size": SIDE, "do_normalize": None},
    {"image_processor_type": "BitImageProcessor", "size": 36, "crop_size": SIDE},
    {"feature_extractor_type": "ConvNextFeatureExtractor", "size": SIDE, **STATISTICS},
    {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": SIDE}, "crop_pct": 0.8},
    {"image_processor_type": "ConvNextImageProcessor", "do_center_crop": True, "crop_size": SIDE},
    {"feature_extractor_type": "DeiTFeatureExtractor", "size": 36, "crop_size": SIDE},
    {"feature_extractor_type": "BeitFeatureExtractor", "size": SIDE},
    {"image_processor_type": "SiglipImageProcessor", "size": SQUARE},
    {"image_processor_type": "MobileNetV1ImageProcessor", "size": 36, "crop_size": SIDE},
    {"image_processor_type": "MobileNetV2ImageProcessor", "crop_size": SIDE},
]
SIZED = {"input_size": [3, SIDE, SIDE]}
TIMM_CONFIGS = [
    {"pretrained_cfg": SIZED},
    {"pretrained_cfg": {}},
    {"pretrained_cfg": {**SIZED, "mean": None, "std": STD, "crop_pct": None, "crop_mode": "squash"}},
    {"pretrained_cfg": {**SIZED, "mean": [0.3], "std": [0.4]}, "label_names": {"0": "ant", "1": "bee", "2": "cat"}},
    {**SIZED, "mean": MEAN, "std": STD, "crop_pct": 1, "interpolation": "bilinear", "labels": ["ant", "bee", "cat"]},
]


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
    import transformers

    torch.manual_seed(0)
    deep = {"stem_type": "deep", "avg_down": True, "cardinality": 2, "base_width": 32}
    networks = {
        "resnext50d_32x4d": resnet.ResNet(resnet.Bottleneck, (1, 2, 1, 1), **NARROW, **deep),
        "vit_tiny_patch8_32": vision_transformer.VisionTransformer(
            SIDE, 8, num_classes=3, embed_dim=6, depth=2, num_heads=3
        ),
    }
    for name, model in networks.items():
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
    transformers.ViTImageProcessor(size=SQUARE, **STATISTICS).save_pretrained(folder / "vit")
    write_weights(folder, vit)
    write_variants(folder, networks["resnext50d_32x4d"])


def write_weights(folder: Path, vit: nn.Module) -> None:
    """Write the ViT's weights in their other forms, each in a folder with nothing else."""
    vit.save_pretrained(folder / "shards", max_shard_size="7KB")
    vit.save_pretrained(folder / "new-keys", save_original_format=False)
    for name in ("shards", "new-keys"):
        (folder / name / "config.json").unlink()
    (folder / "pickled").mkdir(exist_ok=True)
    torch.save(safetensors.torch.load_file(folder / "vit/model.safetensors"), folder / "pickled/pytorch_model.bin")


@torch.no_grad()
def write_variants(folder: Path, network: nn.Module) -> None:
    import transformers

    images = []
    for label, (width, height) in enumerate(PHOTOGRAPHS):
        blocks = torch.randint(256, (height // 4, width // 4, 3), dtype=torch.uint8)
        images.append(Image.fromarray(blocks.numpy()).resize((width, height), Image.Resampling.NEAREST))
        (folder / f"photographs/{label}").mkdir(parents=True, exist_ok=True)
        images[-1].save(folder / f"photographs/{label}/image.png")

    def by_transformers(path: Path) -> Tensor:
        processor = transformers.AutoImageProcessor.from_pretrained(path, backend="pil")
        model = transformers.AutoModelForImageClassification.from_pretrained(path)
        return model(**processor(images, return_tensors="pt")).logits

    def by_timm(path: Path) -> Tensor:
        config = timm.models.PretrainedCfg(**timm.models._hub.load_model_config_from_path(path)[0]).to_dict()
        transform = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=config))
        return network(torch.stack([transform(image) for image in images]))

    def variant(base: str, weights: str, files: dict[str, object]) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copytree(folder / base, scratch, ignore=lambda *_: ["model.safetensors"], dirs_exist_ok=True)
            shutil.copytree(folder / weights, scratch, dirs_exist_ok=True)
            for name, content in files.items():
                Path(scratch, name).write_text(json.dumps(content))
            logits = (by_transformers if base == "vit" else by_timm)(Path(scratch))
        return json.dumps({"base": base, "weights": weights, "files": files, "logits": logits.flatten().tolist()})

    resnext = "resnext50d_32x4d"
    variants = [
        *(variant("vit", weights, {}) for weights in ("shards", "new-keys", "pickled")),
        *(variant("vit", "vit", {"preprocessor_config.json": processor}) for processor in PROCESSORS),
        variant("vit", "vit", {"processor_config.json": {"image_processor": PROCESSORS[8]}}),
        variant("vit", "vit", {"processor_config.json": {"processor_class": "Other"}}),
        *(variant(resnext, resnext, {"config.json": {"architecture": resnext, **config}}) for config in TIMM_CONFIGS),
    ]
    (folder / "variants.json").write_text("[\n" + ",\n".join(variants) + "\n]\n")


@torch.no_grad()
def predict(name: str, paths: list[str]) -> None:
    images = [Image.open(path).convert("RGB") for path in paths]
    if name.startswith("timm/"):
        model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        logits = [model(transform(image)[None]) for image in images]
    else:
        import transformers  # A model of timm can be scored without it.

        model = transformers.AutoModelForImageClassification.from_pretrained(name)
        # The default resizes with torchvision, whose pixels may be 1/255 off Pillow's.
        processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
        logits = [model(**processor(image, return_tensors="pt")).logits for image in images]
    print(torch.cat(logits).argmax(1).tolist())


if __name__ == "__main__":
    if sys.argv[1].startswith("hf:"):
        predict(sys.argv[1][3:], sys.argv[2:])
    else:
        write(Path(sys.argv[1]))
