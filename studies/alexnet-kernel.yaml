name: alexnet-kernel
description: >-
  Clipping of the flattened kernel in a narrow AlexNet, trained on FGM examples of 4,000 CIFAR-10 images, over three
  seeds. It shares its unclipped networks and its targets with alexnet-fgm, which clips the operator.
seeds: [0, 1, 2]
data: cifar10
images: {train: 4000, validation: 500, report: 2000}
precision: fp32

substitutes: {arch: alexnet, channels: [32, 64], lrn: false}
training: {epochs: 40}
attacks: {name: fgm, norm: l2, eps: 5%}
beta: [inf, 1, 2]
clip_kernel: true
choose_beta: true
early_stop: true

targets:
  - {name: vgg, arch: vgg13, channels: [16, 32, 64]}
  - {name: resnet, arch: resnet18, channels: [8, 16, 32, 64]}
target_training: {epochs: 15}
