"""What the benchmark measures, as both sides are told it."""

from dataclasses import dataclass

CLASSES = 10
CHECKED = 4  # the images whose gradients are compared
MEAN, STD = [0.49, 0.48, 0.45], [0.25, 0.24, 0.26]


@dataclass(frozen=True)
class Row:
    title: str
    arch: str
    steps: int = 0  # of L2 PGD
    train: bool = False
    beta: float = 0  # 0 clips nothing
    startup: bool = False  # time a whole process
    exported: bool = False  # advgap gets a .pt2
    batch: int = 128
    side: int = 32

    def passes(self) -> int:
        """Count a batch's work in forward passes; each gradient costs one more."""
        return 2 * self.steps + (3 if self.train else 1)


ROWS = {
    "pgd-resnet18": Row("PGD-15, ResNet-18", "resnet18", 15),
    "pgd-vgg16": Row("PGD-15, VGG-16", "vgg16", 15),
    "pgd-resnet20": Row("PGD-15, ResNet-20", "resnet20", 15),
    "pgd-resnet50": Row("PGD-3, .pt2 ResNet-50 at 224", "resnet50-torchvision", 3, exported=True, batch=16, side=224),
    "pgd-wrn": Row("PGD-3, .pt2 WRN-28-10 with SiLU", "wrn-silu", 3, exported=True, batch=32),
    "pgd-mobilenet": Row("PGD-3, .pt2 MobileNetV3-Large at 224", "mobilenet", 3, exported=True, batch=16, side=224),
    "pgd-convnext": Row("PGD-3, .pt2 ConvNeXt-T at 224", "convnext", 3, exported=True, batch=8, side=224),
    "pgd-vit": Row("PGD-3, .pt2 ViT-B/16", "vit", 3, exported=True, batch=4, side=224),
    "train-alexnet": Row("Clipped PGD training, AlexNet", "alexnet", 15, True, 2),
    "train-inception": Row("Clipped PGD training, Inception", "inception", 15, True, 2),
    "train-resnet18": Row("Clean training, ResNet-18", "resnet18", train=True),
    "inference": Row("Inference, ResNet-18", "resnet18"),
    "startup": Row("Start-up to first result, ResNet-20", "resnet20", startup=True),
}


@dataclass(frozen=True)
class Job:
    """A worker's orders. worker/main.go reads the same fields."""

    arch: str
    weights: str
    exported: str  # the same network as a .pt2, or empty
    images: str
    batch: int
    mean: list[float]
    std: list[float]
    steps: int
    eps: float
    train: bool
    beta: float
    device: str
    bf16: bool
    graphs: bool
