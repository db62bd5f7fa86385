name: demo
description: >-
  A first look at a study and its report, on the built-in sample of Fashion-MNIST. A small AlexNet is trained on FGM
  examples as it is, with its layers' norms clipped, and stopped early, and its examples are shown to two other
  networks. It has one seed, so it describes these networks and tests no method; --seed 0,1,2 does.
data: fashion-mnist-sample
images: {train: 1000, validation: 300, report: 2000}

substitutes: {arch: alexnet, channels: [16, 32], hidden: [128, 64], lrn: false}
training: {epochs: 40, batch_size: 64}
attacks: {name: fgm, norm: l2, eps: 20%}
beta: [inf, 1, 2]
early_stop: true

targets:
  - {name: vgg, arch: vgg13, channels: [8, 16, 32]}
  - {name: resnet, arch: resnet18, channels: [8, 16, 32]}
target_training: {epochs: 10, batch_size: 64}
