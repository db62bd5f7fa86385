name: alexnet-fgm
description: >-
  The quick preset over three seeds: clipping and early stopping of a narrow AlexNet, trained on
  FGM examples of 4,000 CIFAR-10 images. The targets are also shown mi+di+ti, which the paper did not try.
seeds: [0, 1, 2]
data: cifar10
images: {train: 4000, validation: 500, report: 2000}
precision: fp32

substitutes: {arch: alexnet, channels: [32, 64], lrn: false}
training: {epochs: 40}
attacks: {name: fgm, norm: l2, eps: 5%}
eval_attacks: mi+di+ti
beta: [inf, 1, 2]
choose_beta: true
early_stop: true

targets:
  - {name: vgg, arch: vgg13, channels: [16, 32, 64]}
  - {name: resnet, arch: resnet18, channels: [8, 16, 32, 64]}
target_training: {epochs: 15}
