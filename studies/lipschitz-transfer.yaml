name: lipschitz-transfer
description: >-
  A 1-Lipschitz substitute beside a clipped one, over three seeds, on the built-in sample of Fashion-MNIST.
  The baseline, its clipping and the targets are those of the preset demo.
seeds: [0, 1, 2]
data: fashion-mnist-sample
images: {train: 1000, validation: 100, report: 2000}
precision: fp32

substitutes: {arch: alexnet, channels: [16, 32], hidden: [128, 64], lrn: false}
training: {epochs: 40, batch_size: 64}
attacks: {name: fgm, norm: l2, eps: 20%}
variants:
  - {name: clipped, beta: 1}
  - {name: 1-Lipschitz, arch: lip-conv, width: 0.5, training: {objective: margin}, reset: [training.optimizer, training.lr, training.schedule]}

targets:
  - {name: vgg, arch: vgg13, channels: [8, 16, 32]}
  - {name: resnet, arch: resnet18, channels: [8, 16, 32]}
target_training: {epochs: 10, batch_size: 64}
