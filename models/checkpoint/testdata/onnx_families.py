"""Export small image classifiers of many families to ONNX, each beside onnxruntime's results.

onnx_families.py DIR [EXPORTER:NAME...] writes DIR/EXPORTER-NAME.onnx, and a safetensors file with three images,
their logits and PyTorch's gradient of the first logits' sum. EXPORTER is "script" or "dynamo". A name is timm's, or
torchvision's after "tv_". The batch size and the opset vary from name to name.
"""

import sys
import warnings
from pathlib import Path

import timm
import torch
import torchvision
from onnx_fixtures import record

# Each has the settings that make it small.
SMALL = {
    "resnet10t": {"channels": (8, 16, 16, 32)},
    "densenet121": {"growth_rate": 4, "block_config": (1, 2, 1, 1)},
    "test_efficientnet_gn": {},
    "tf_mobilenetv3_small_minimal_100": {},
    "tv_shufflenet_v2_x0_5": {},
    "tv_squeezenet1_1": {},
    "test_nfnet": {},
    "mobilenetv3_small_050": {},
    "convnextv2_atto": {"depths": (1, 1, 1, 1), "dims": (8, 16, 16, 32)},
    "vit_tiny_patch16_224": {"img_size": 64, "depth": 1, "embed_dim": 24},
    "swin_tiny_patch4_window7_224": {
        "img_size": 64,
        "window_size": 4,
        "embed_dim": 12,
        "depths": (2, 1),
        "num_heads": (2, 3),
    },
    "xcit_nano_12_p16_224": {"depth": 1, "embed_dim": 32},
}
# The newer exporter takes seconds for each.
DYNAMO = ["convnextv2_atto", "swin_tiny_patch4_window7_224", "vit_tiny_patch16_224", "resnet10t"]


def make(name: str, x: torch.Tensor) -> torch.nn.Module:
    if name.startswith("tv_"):
        model = torchvision.models.get_model(name[3:], num_classes=10)
    else:
        model = timm.create_model(name, num_classes=10, **SMALL.get(name, {}))
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.9
    with torch.no_grad():
        for parameter in model.parameters():  # Some start at zero, and would hide a branch.
            if parameter.abs().max() < 1e-3:
                parameter.normal_(0, 0.05)
        model.train()(torch.cat([x, x.flip(2)]))  # The running statistics then suit the weights.
    return model.eval()


def write(folder: Path, number: int, exporter: str, name: str, side: str = "64") -> None:
    torch.manual_seed(0)
    x = torch.rand(3, 3, int(side), int(side))
    model, path = make(name, x), folder / f"{exporter}-{name}.onnx"
    batch, is_open = [(1, False), (2, False), (2, True)][number % 3]
    if exporter == "dynamo":
        options = {"dynamic_shapes": ({0: "batch"},) if is_open else None, "verbose": False}
    else:
        options = {"dynamic_axes": {"x": {0: "batch"}} if is_open else None, "opset_version": 14 + number % 7}
    torch.onnx.export(model, (x[:batch],), path, input_names=["x"], dynamo=exporter == "dynamo", **options)
    (gradient,) = torch.autograd.grad(model(x.requires_grad_())[:, 0].sum(), x)
    record(path, x.detach().numpy(), gradient=gradient.contiguous().numpy())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    usual = [f"script:{name}" for name in SMALL] + [f"dynamo:{name}" for name in DYNAMO]
    for number, family in enumerate(sys.argv[2:] or usual):
        write(Path(sys.argv[1]), number, *family.split(":"))
