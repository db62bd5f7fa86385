name: demo
description: >-
  A first look, on the built-in sample of Fashion-MNIST. Here clipping narrows the
  generalization gap but need not raise the transfer rate; the preset quick shows that on CIFAR-10.
data: fashion-mnist-sample
images: {train: 2000, validation: 300, report: 1500}

substitutes: {arch: alexnet, channels: [16, 32], lrn: false}
training: {epochs: 30}
attacks: {name: fgm, norm: l2, eps: 10%}
beta: [inf, 1, 2]
early_stop: true

targets:
  - {name: vgg, arch: vgg13, channels: [8, 16, 32]}
  - {name: resnet, arch: resnet18, channels: [8, 16, 32]}
target_training: {epochs: 10}
