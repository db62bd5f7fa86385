name: game
description: >-
  The adversarial example game beside FGM and PGD. Each trains a narrow AlexNet on 2,000 CIFAR-10 images and then makes its
  examples. PGD and the generator both take five steps for each of the classifier's.
seeds: [0, 1, 2]
data: cifar10
images: {train: 2000, validation: 100, report: 2000}
precision: fp32

substitutes: {arch: alexnet, channels: [16, 32], lrn: false}
training: {epochs: 15, batch_size: 64}
attacks:
  - {name: fgm, norm: l2, eps: 5%}
  - {name: pgd, norm: l2, eps: 5%, steps: 5}
  - {name: game, norm: l2, eps: 5%, steps: 5}

targets: {name: vgg, arch: vgg13, channels: [8, 16, 32]}
target_training: {epochs: 15, batch_size: 64}
attack_gen_err: true
