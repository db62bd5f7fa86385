name: inception-kernel
description: >-
  Clipping of the flattened kernel, and early stopping, in a quarter-width Inception. It trains on FGM examples of
  2,000 CIFAR-10 images for 100 epochs, which is long enough to overfit them.
data: cifar10
images: {train: 2000, validation: 500, report: 2000}
precision: fp32

substitutes: {arch: inception, width: 0.25}
training: {epochs: 100}
attacks: {name: fgm, norm: l2, eps: 5%}
beta: [inf, 1, 2]
clip_kernel: true
early_stop: true

targets:
  - {name: vgg, arch: vgg13, channels: [16, 32, 64]}
  - {name: resnet, arch: resnet18, channels: [8, 16, 32, 64]}
target_training: {epochs: 30}
