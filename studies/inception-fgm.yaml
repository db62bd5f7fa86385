name: inception-fgm
description: >-
  Clipping and early stopping of a quarter-width Inception, trained on FGM examples of 4,000 CIFAR-10 images.
data: cifar10
images: {train: 4000, validation: 500, report: 2000}
precision: fp32

substitutes: {arch: inception, width: 0.25}
training: {epochs: 30}
attacks: {name: fgm, norm: l2, eps: 5%}
beta: [inf, 1, 2]
early_stop: true

targets:
  - {name: vgg, arch: vgg13, channels: [16, 32, 64]}
  - {name: resnet, arch: resnet18, channels: [8, 16, 32, 64]}
target_training: {epochs: 15}
