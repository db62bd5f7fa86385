"""The built-in networks as PyTorch modules, with the key names of their originals.

They are written from the networks' descriptions and share nothing with advgap's
declarations or with the modules that advgap exports.
"""

import zlib
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

CLASSES = 3
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3]


class AlexNet(nn.Module):
    def __init__(self, d: int, lrn: bool) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 96 // d, 5, padding=2)
        self.conv2 = nn.Conv2d(96 // d, 256 // d, 5, padding=2)
        self.linear1 = nn.Linear(256 // d * 7 * 7, 384 // d)
        self.linear2 = nn.Linear(384 // d, 192 // d)
        self.fc = nn.Linear(192 // d, CLASSES)
        self.lrn = nn.LocalResponseNorm(9, 0.001, 0.75, 1) if lrn else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        for conv in (self.conv1, self.conv2):
            x = self.lrn(F.max_pool2d(conv(x).relu(), 3, 2))
        return self.fc(self.linear2(self.linear1(x.flatten(1)).relu()).relu())


class Mixed(nn.Module):
    def __init__(self, inputs: int, ones: int, threes: int) -> None:
        super().__init__()
        self.conv1x1 = nn.Conv2d(inputs, ones, 1) if ones else None
        self.conv3x3 = nn.Conv2d(inputs, threes, 3, 1 if ones else 2, 1)
        self.outputs = threes + (ones or inputs)

    def forward(self, x: Tensor) -> Tensor:
        if self.conv1x1 is None:
            return torch.cat([self.conv3x3(x).relu(), F.max_pool2d(x, 3, 2, 1)], 1)
        return torch.cat([self.conv1x1(x), self.conv3x3(x)], 1).relu()


class Inception(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        width = 96 // d
        self.conv1 = nn.Conv2d(3, width, 3, padding=1)
        self.blocks = nn.Sequential()
        ones = [32, 32, 0, 112, 96, 80, 48, 0, 176, 176]
        threes = [32, 48, 80, 48, 64, 80, 96, 96, 160, 160]
        for a, b in zip(ones, threes, strict=True):
            block = Mixed(width, a // d, b // d)
            self.blocks.append(block)
            width = block.outputs
        self.fc = nn.Linear(width * 8 * 8, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        x = self.blocks(self.conv1(x).relu())
        return self.fc(F.avg_pool2d(x, 7, 1, 3, count_include_pad=False).flatten(1))


def wong_kolter(d: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 16 // d, 4, 2, 1),
        nn.ReLU(),
        nn.Conv2d(16 // d, 32 // d, 4, 2, 1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 // d * 64, 100 // d),
        nn.ReLU(),
        nn.Linear(100 // d, CLASSES),
    )


class LeNet(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 6 // d, 5)
        self.conv2 = nn.Conv2d(6 // d, 16 // d, 5)
        self.fc1 = nn.Linear(400 // d, 120 // d)
        self.fc2 = nn.Linear(120 // d, 84 // d)
        self.fc3 = nn.Linear(84 // d, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        for conv in (self.conv1, self.conv2):
            x = F.max_pool2d(conv(x).relu(), 2)
        return self.fc3(self.fc2(self.fc1(x.flatten(1)).relu()).relu())


class Stack(nn.Module):
    """Features, then a head on their flattened output."""

    def __init__(self, features: list[nn.Module], name: str, head: nn.Module) -> None:
        super().__init__()
        self.features = nn.Sequential(*features)
        self.name = name
        self.add_module(name, head)

    def forward(self, x: Tensor) -> Tensor:
        return getattr(self, self.name)(self.features(x).flatten(1))


def mlp(d: int) -> nn.Module:
    head = [nn.Linear(3072, 1024 // d), nn.ReLU(), nn.Linear(1024 // d, CLASSES)]
    return Stack([], "classifier", nn.Sequential(*head))


def vgg(d: int, depth: int, origin: str, norm: bool = True) -> nn.Module:
    stages = {11: "11222", 13: "22222", 16: "22333", 19: "22444"}[depth]
    layers: list[nn.Module] = []
    width = 3
    for convs, out in zip(stages, [64, 128, 256, 512, 512], strict=True):
        for _ in range(int(convs)):
            layers.append(nn.Conv2d(width, out // d, 3, padding=1))
            width = out // d
            layers += [nn.BatchNorm2d(width), nn.ReLU()] if norm else [nn.ReLU()]
        layers.append(nn.MaxPool2d(2))
    if origin in ("", "-xiao"):
        name = "linear" if origin else "classifier"
        return Stack(layers, name, nn.Linear(width, CLASSES))
    hidden = {"-chenyaofo": 512, "-huyvnphan": 4096}[origin] // d
    head: list[nn.Module] = []
    for inputs in (width, hidden):
        head += [nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(0)]
    return Stack(layers, "classifier", nn.Sequential(*head, nn.Linear(hidden, CLASSES)))


def neyshabur(d: int) -> nn.Module:
    layers: list[nn.Module] = []
    width = 3
    for out, pool in [(64 // d, 2), (128 // d, 2), (256 // d, 2), (512 // d, 4)]:
        layers += [nn.Conv2d(width, out, 3, padding=1), nn.ReLU()]
        layers += [nn.Conv2d(out, out, 3, padding=1), nn.ReLU()]
        layers += [nn.MaxPool2d(pool), nn.Dropout(0)]
        width = out
    head = [nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0)]
    return Stack(layers, "classifier", nn.Sequential(*head, nn.Linear(width, CLASSES)))


def plan(blocks: list[int], first: int) -> Iterator[tuple[int, int, int]]:
    """Yield each block's stage (from 1), width and stride."""
    for stage, count in enumerate(blocks):
        for i in range(count):
            yield stage + 1, first * 2**stage, 2 if stage and not i else 1


class Residual(nn.Module):
    def __init__(self, sizes: list[int], convs: list[tuple[int, int]], skip: str, bias: bool) -> None:
        super().__init__()
        self.depth, self.skip = len(convs), skip
        for i, (kernel, stride) in enumerate(convs, 1):
            conv = nn.Conv2d(sizes[i - 1], sizes[i], kernel, stride, kernel // 2, bias=bias)
            self.add_module(f"conv{i}", conv)
            self.add_module(f"bn{i}", nn.BatchNorm2d(sizes[i]))
        if skip and sizes[0] != sizes[-1]:
            stride = max(stride for _, stride in convs)
            conv = nn.Conv2d(sizes[0], sizes[-1], 1, stride, bias=bias)
            self.add_module(skip, nn.Sequential(conv, nn.BatchNorm2d(sizes[-1])))

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for i in range(1, self.depth + 1):
            y = getattr(self, f"conv{i}")(y.relu() if i > 1 else y)
            y = getattr(self, f"bn{i}")(y)
        if x.shape != y.shape and self.skip:
            x = getattr(self, self.skip)(x)
        elif x.shape != y.shape:
            x = x[:, :, ::2, ::2]
            zeros = torch.zeros_like(y[:, : y.shape[1] // 4])
            x = torch.cat([zeros, x, zeros], 1)
        return (x + y).relu()


class Staged(nn.Module):
    """What the residual networks share: layer1, layer2 and so on."""

    def add(self, stage: int, block: nn.Module) -> None:
        self._modules.setdefault(f"layer{stage}", nn.Sequential()).append(block)

    def stages(self, x: Tensor) -> Tensor:
        for name, stage in self.named_children():
            if name.startswith("layer"):
                x = stage(x)
        return x


class ResNet(Staged):
    def __init__(
        self,
        d: int,
        blocks: list[int],
        skip: str,
        stem: int = 3,
        pool: bool = False,
        bias: bool = False,
        bottleneck: bool = False,
    ) -> None:
        super().__init__()
        width = (64 if len(blocks) == 4 else 16) // d
        self.conv1 = nn.Conv2d(3, width, stem, stem // 3, stem // 2, bias=bias)
        self.bn1 = nn.BatchNorm2d(width)
        self.pool = nn.MaxPool2d(3, 2, 1) if pool else nn.Identity()
        for stage, out, stride in plan(blocks, width):
            sizes, convs = [width, out, out], [(3, stride), (3, 1)]
            if bottleneck:
                sizes, convs = [*sizes, 4 * out], [(1, 1), (3, stride), (1, 1)]
            self.add(stage, Residual(sizes, convs, skip, bias))
            width = sizes[-1]
        self.head = "fc" if skip == "downsample" else "linear"
        self.add_module(self.head, nn.Linear(width, CLASSES))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stages(self.pool(self.bn1(self.conv1(x)).relu()))
        return getattr(self, self.head)(x.mean((2, 3)))


class PreActivated(nn.Module):
    def __init__(self, inputs: int, out: int, stride: int, origin: str) -> None:
        super().__init__()
        xiao = origin == "-xiao"
        self.raw = origin in ("-xiao", "-robustbench")
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, out, 3, 1 if xiao else stride, 1, bias=xiao)
        self.bn2 = nn.BatchNorm2d(out)
        self.conv2 = nn.Conv2d(out, out, 3, stride if xiao else 1, 1, bias=xiao)
        self.shortcut: nn.Module | None = None
        self.convShortcut: nn.Module | None = None
        projection = nn.Conv2d(inputs, out, 1, stride, bias=xiao)
        if inputs != out and origin == "wide":
            self.convShortcut = projection
        elif inputs != out:
            self.shortcut = nn.Sequential(projection)

    def forward(self, x: Tensor) -> Tensor:
        active = self.bn1(x).relu()
        projection = self.shortcut or self.convShortcut
        if projection is not None:
            x = projection(x if self.raw else active)
        return x + self.conv2(self.bn2(self.conv1(active)).relu())


class PreActResNet(Staged):
    def __init__(self, d: int, origin: str) -> None:
        super().__init__()
        width = 64 // d
        self.conv1 = nn.Conv2d(3, width, 3, padding=1, bias=False)
        for stage, out, stride in plan([2] * 4, width):
            self.add(stage, PreActivated(width, out, stride, origin))
            width = out
        self.bn = None if origin else nn.BatchNorm2d(width)
        self.linear = nn.Linear(width, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stages(self.conv1(x))
        if self.bn is not None:
            x = self.bn(x).relu()
        return self.linear(F.avg_pool2d(x, 4).flatten(1))


class WideResNet(nn.Module):
    def __init__(self, d: int, depth: int, widen: int, xiao: bool) -> None:
        super().__init__()
        width = 16 // d
        self.conv1 = nn.Conv2d(3, width, 3, padding=1, bias=xiao)
        self.groups = [nn.Sequential() for _ in range(3)]
        for stage, out, stride in plan([(depth - 4) // 6] * 3, width * widen):
            block = PreActivated(width, out, stride, "-xiao" if xiao else "wide")
            self.groups[stage - 1].append(block)
            width = out
        for i, group in enumerate(self.groups, 1):
            if xiao:
                self.add_module(f"layer{i}", group)
            else:
                self.add_module(f"block{i}", nn.ModuleDict({"layer": group}))
        self.bn1 = nn.BatchNorm2d(width)
        self.head = "linear" if xiao else "fc"
        self.add_module(self.head, nn.Linear(width, CLASSES))

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv1(x)
        for group in self.groups:
            x = group(x)
        return getattr(self, self.head)(F.avg_pool2d(self.bn1(x).relu(), 8).flatten(1))


class Padded(nn.Conv2d):
    """A conv that pads as JAX's SAME does."""

    def __init__(self, inputs: int, out: int, kernel: int, stride: int) -> None:
        super().__init__(inputs, out, kernel, stride, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        total = max(self.kernel_size[0] - self.stride[0], 0)
        return super().forward(F.pad(x, [total // 2, total - total // 2] * 2))


class DeepMindBlock(nn.Module):
    def __init__(self, inputs: int, out: int, stride: int, wide: bool) -> None:
        super().__init__()
        self.wide, self.convs = wide, ["conv_0", "conv_1"] if wide else ["conv_2d_1", "conv_2d_2"]
        self.batchnorm_0 = nn.BatchNorm2d(inputs)
        self.add_module(self.convs[0], Padded(inputs, out, 3, stride))
        self.batchnorm_1 = nn.BatchNorm2d(out)
        self.add_module(self.convs[1], Padded(out, out, 3, 1))
        self.shortcut = Padded(inputs, out, 1 if wide else 3, stride) if inputs != out else None

    def forward(self, x: Tensor) -> Tensor:
        first, second = (getattr(self, name) for name in self.convs)
        active = self.batchnorm_0(x).relu()
        if self.shortcut is not None:
            x = self.shortcut(active if self.wide else x)
        return x + second(self.batchnorm_1(first(active)).relu())


class DeepMind(nn.Module):
    """The wide ResNet if there are three stages, and otherwise the PreAct one."""

    def __init__(self, d: int, blocks: list[int], widen: int = 1) -> None:
        super().__init__()
        wide = len(blocks) == 3
        width = (16 if wide else 64) // d
        self.stages = [nn.Sequential() for _ in blocks]
        self.stem = "init_conv" if wide else "conv_2d"
        self.add_module(self.stem, Padded(3, width, 3, 1))
        for stage, out, stride in plan(blocks, width * widen):
            self.stages[stage - 1].append(DeepMindBlock(width, out, stride, wide))
            width = out
        if wide:
            self.layer = nn.ModuleList(nn.ModuleDict({"block": stage}) for stage in self.stages)
        else:
            for i, group in enumerate(self.stages):
                self.add_module(f"layer_{i}", group)
        self.batchnorm = nn.BatchNorm2d(width)
        self.logits = nn.Linear(width, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        x = nn.Sequential(getattr(self, self.stem), *self.stages)(x)
        return self.logits(self.batchnorm(x).relu().mean((2, 3)))


class MaxMin(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        a, b = x.chunk(2, 1)
        return torch.cat([torch.maximum(a, b), torch.minimum(a, b)], 1)


class Shift(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        eighth = x.shape[1] // 8
        down, up, right, left, rest = x.split([eighth] * 4 + [x.shape[1] - 4 * eighth], 1)
        return torch.cat([down.roll(1, 2), up.roll(-1, 2), right.roll(1, 3), left.roll(-1, 3), rest], 1)


class LowFrequencies(nn.Module):
    """The first 20 coefficients of the orthonormal DCT-II along both axes, by way of the FFT."""

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(2):
            n, k = x.shape[-1], torch.arange(20, dtype=x.dtype)
            spectrum = torch.fft.fft(x, 2 * n)[..., :20] * torch.exp(-0.5j * torch.pi * k / n)
            x = (spectrum.real * ((1 + k.sign()) / n).sqrt()).mT
        return x


class CPL(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return x - 2 * super().forward(x).relu() @ self.weight


class Lipschitz(nn.Module):
    def __init__(self, d: int, conv: bool) -> None:
        super().__init__()
        layers: list[nn.Module] = [] if conv else [LowFrequencies()]
        width = 3 if conv else 3 * 20 * 20
        for channels, shifts in [(24, 2), (96, 3), (192, 2), (256, 0), (256, 0)] if conv else []:
            out = max(8, channels // d)
            layers += [nn.PixelUnshuffle(2), nn.Conv2d(4 * width, out, 1), MaxMin()]
            for _ in range(shifts):
                layers += [Shift(), nn.Conv2d(out, out, 1), MaxMin()]
            width = out
        layers.append(nn.Flatten())
        for out in [256 // d] * (1 if conv else 2) + [CLASSES]:
            layers += [*(CPL(width, 96 // d) for _ in range(3)), nn.Linear(width, out), MaxMin()]
            width = out
        self.layers = nn.Sequential(*layers[:-1])

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)


def catalog() -> dict[str, tuple[int, Callable[[int], nn.Module]]]:
    """Map each name to what its widths are divided by here, and to its maker."""
    resnet18 = partial(ResNet, blocks=[2] * 4, skip="downsample")
    xiao = partial(ResNet, skip="shortcut", bias=True)
    networks: dict[str, tuple[int, Callable[[int], nn.Module]]] = {
        "alexnet": (8, partial(AlexNet, lrn=True)),
        "alexnet-nolrn": (8, partial(AlexNet, lrn=False)),
        "inception": (8, Inception),
        "lenet": (1, LeNet),
        "lip-conv": (8, partial(Lipschitz, conv=True)),
        "lip-mlp": (16, partial(Lipschitz, conv=False)),
        "mlp": (16, mlp),
        "wong-kolter": (4, wong_kolter),
        "vgg-neyshabur": (8, neyshabur),
        "resnet18": (16, partial(resnet18, skip="shortcut")),
        "resnet18-huyvnphan": (16, partial(resnet18, pool=True)),
        "resnet18-nopool": (16, resnet18),
        "resnet18-torchvision": (16, partial(resnet18, pool=True, stem=7)),
        "resnet18-xiao": (4, partial(xiao, blocks=[2, 2, 2])),
        "resnet34-xiao": (4, partial(xiao, blocks=[3, 4, 6])),
        "resnet50-xiao": (4, partial(xiao, blocks=[3, 4, 6], bottleneck=True)),
        "resnet101-xiao": (4, partial(xiao, blocks=[3, 4, 23], bottleneck=True)),
        "resnet152-xiao": (4, partial(xiao, blocks=[3, 8, 36], bottleneck=True)),
    }
    for depth, blocks in {34: [3, 4, 6, 3], 50: [3, 4, 6, 3], 101: [3, 4, 23, 3], 152: [3, 8, 36, 3]}.items():
        deep = partial(resnet18, blocks=blocks, pool=True, stem=7, bottleneck=depth > 34)
        networks[f"resnet{depth}-torchvision"] = (16, deep)
    networks["preactresnet18-deepmind"] = (16, partial(DeepMind, blocks=[2, 2, 2, 2]))
    networks["preactresnet34-deepmind"] = (16, partial(DeepMind, blocks=[3, 4, 6, 3]))
    networks["wrn-28-10-deepmind"] = (16, partial(DeepMind, blocks=[4, 4, 4], widen=10))
    for origin in ("", "-kuangliu", "-robustbench"):
        networks[f"preactresnet18{origin}"] = (16, partial(PreActResNet, origin=origin))
    for n in (3, 5, 7, 9):
        for origin, skip in [("", ""), ("-chenyaofo", "downsample")]:
            make = partial(ResNet, blocks=[n] * 3, skip=skip)
            networks[f"resnet{6 * n + 2}{origin}"] = (4, make)
    for depth in (11, 13, 16, 19):
        for origin in ("", "-xiao", "-chenyaofo", "-huyvnphan"):
            stack = partial(vgg, depth=depth, origin=origin)
            networks[f"vgg{depth}{origin}"] = (16, stack)
    for depth, widen, d in [(10, 1, 4), (28, 10, 16)]:
        for origin in ("", "-xiao"):
            wide = partial(WideResNet, depth=depth, widen=widen, xiao=bool(origin))
            networks[f"wrn-{depth}-{widen}{origin}"] = (d, wide)
    return networks


def uniform(name: str, *shape: int) -> Tensor:
    """Multiples of 2⁻¹⁶ in [0,1) that depend on the name alone, as in parity.go."""
    x: np.ndarray = np.arange(int(np.prod(shape)), dtype=np.uint64)
    x += np.uint64(zlib.crc32(name.encode()) << 32)
    for _ in range(2):
        x *= np.uint64(0x9E3779B97F4A7C15)
        x ^= x >> np.uint64(32)
    return torch.from_numpy((x >> np.uint64(48)) / 2**16).reshape(shape)


def fill(model: nn.Module) -> nn.Module:
    """Give a network the weights that parity.go gives it, in evaluation mode."""
    for key, value in model.state_dict().items():
        u = uniform(key, *value.shape)
        if value.dim() > 1:
            value.copy_((2 * u - 1) * (4 / value[0].numel()) ** 0.5)
        elif key.endswith(".weight"):
            value.copy_(0.25 + u / 2)
        elif key.endswith(".running_var"):
            value.copy_(0.5 + u)
        elif value.dim() == 1:
            value.copy_((u - 0.25) / 4)
    return model.eval()


def images() -> Tensor:
    return uniform("images", 6, 3, 32, 32)


def normalize(x: Tensor) -> Tensor:
    mean, std = (x.new_tensor(values).view(3, 1, 1) for values in (MEAN, STD))
    return (x - mean) / std
