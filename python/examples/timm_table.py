"""From a timm model to a paper's table.

timm_table.py DATA OUT [IMAGES] attacks a pretrained ResNet-18 on a folder of photographs, shows
the examples to a ResNet-50, and writes the tables and figures to the folder OUT.
"""

import sys
from pathlib import Path

import timm
import torch
from torchvision.transforms.v2 import Normalize

import advgap

data, out, limit = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 100

model = timm.create_model("resnet18.a1_in1k", pretrained=True)
config = timm.data.resolve_model_data_config(model)
source = torch.nn.Sequential(Normalize(config["mean"], config["std"]), model)  # It takes images in [0,1].

advgap.transfer(
    {"ResNet-18": source},
    [source, "hf:timm/resnet50.a1_in1k"],
    data=data,
    size=(3, 224, 224),
    resize=256,
    crop=224,
    limit=limit,
    attack=["mi", "sgm"],
    gradients=10,
    norm="linf",
    eps=[8 / 255, 16 / 255],
    out=out,
)
print((out / "tables" / "transfer.md").read_text())
