name: alexnet-whole
description: >-
  Wang and Farnia's AlexNet under L2 FGM, on the whole halves of CIFAR-10. It is a row of
  wang-farnia-spectral, with early stopping added.
data: cifar10

substitutes: alexnet
training: {epochs: 100, batch_size: 128, optimizer: adam, lr: 0.0002}
attacks: {name: fgm, norm: l2, eps: 5%}
beta: [inf, 1]
clip_kernel: true
early_stop: true

targets: [vgg16, resnet18]
target_training: {epochs: 100, batch_size: 128, optimizer: adam, lr: 0.001}
