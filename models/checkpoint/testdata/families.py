"""Export image classifiers of many families, each beside PyTorch's results.

families.py DIR [NAME...] writes DIR/NAME.pt2, and DIR/NAME.safetensors with three images,
their logits, and the gradient of the first logits' sum. A name is timm's, or torchvision's
after "tv_". The batch that is baked in varies from name to name, and some have none.
"""

import sys
import zlib
from pathlib import Path

import safetensors.torch
import timm
import torch
import torchvision
from torch import nn

# Each with the side of its images. Some take only one.
FAMILIES = {
    "tv_resnet18": 64,
    "tv_densenet121": 32,
    "tv_mobilenet_v3_small": 64,
    "tv_shufflenet_v2_x0_5": 64,
    "tv_squeezenet1_1": 64,
    "tv_swin_t": 64,
    "tf_efficientnet_lite0": 64,
    "convnextv2_atto": 64,
    "test_nfnet": 64,
    "test_vit": 160,
    "xcit_nano_12_p16_224": 64,
    "levit_128s": 224,
    "poolformer_s12": 64,
    "gmlp_ti16_224": 224,
}


def make(name: str) -> nn.Module:
    if name.startswith("tv_"):
        model = torchvision.models.get_model(name[3:], num_classes=10)
    else:
        model = timm.create_model(name, num_classes=10)
    with torch.no_grad():
        for parameter in model.parameters():  # Some start at zero, and would hide a branch.
            if parameter.abs().max() < 1e-3:
                parameter.normal_(0, 0.05)
    return model


def write(folder: Path, name: str) -> None:
    torch.manual_seed(0)
    model = make(name)
    side = FAMILIES.get(name) or getattr(model, "default_cfg", {}).get("input_size", [224])[-1]
    x = torch.rand(3, 3, side, side)
    for module in model.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.momentum = 0.9
    with torch.no_grad():
        model.train()(torch.cat([x, x.flip(2)]))  # The running statistics then suit the weights.
    logits = model.eval()(x.requires_grad_())
    (gradient,) = torch.autograd.grad(logits[:, 0].sum(), x)
    results = {"x": x.detach(), "logits": logits.detach(), "gradient": gradient.contiguous()}
    safetensors.torch.save_file(results, folder / f"{name}.safetensors")
    batch, shapes = [(1, None), (2, None), (1, None), (2, ({0: torch.export.Dim.AUTO},))][zlib.crc32(name.encode()) % 4]
    program = torch.export.export(model, (torch.rand(batch, 3, side, side),), dynamic_shapes=shapes)
    torch.export.save(program, folder / f"{name}.pt2")


if __name__ == "__main__":
    for family in sys.argv[2:] or FAMILIES:
        write(Path(sys.argv[1]), family)
