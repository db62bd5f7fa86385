"""What the benchmark measures, as both sides are told it."""

from dataclasses import dataclass

BATCH, CLASSES = 128, 10
MEAN, STD = [0.49, 0.48, 0.45], [0.25, 0.24, 0.26]


@dataclass(frozen=True)
class Row:
    title: str
    arch: str
    steps: int = 0  # of L2 PGD
    train: bool = False
    beta: float = 0  # 0 clips nothing
    startup: bool = False  # time a whole process

    def passes(self) -> int:
        """Count a batch's work in forward passes; each gradient costs one more."""
        return 2 * self.steps + (3 if self.train else 1)


ROWS = {
    "pgd-resnet18": Row("PGD-15, ResNet-18", "resnet18", 15),
    "pgd-vgg16": Row("PGD-15, VGG-16", "vgg16", 15),
    "pgd-resnet20": Row("PGD-15, ResNet-20", "resnet20", 15),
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
    images: str
    mean: list[float]
    std: list[float]
    steps: int
    eps: float
    train: bool
    beta: float
    device: str
    bf16: bool
    graphs: bool
