name: queries
description: >-
  The substitutes and targets that queries.py attacks with gfcs. A narrow AlexNet overfits FGM examples of 400 images,
  and clipping closes its generalization gap.
seeds: [0, 1, 2, 3, 4, 5]
data: fashion-mnist-sample
images: {train: 400, validation: 100, report: 300}
precision: fp32

substitutes: {arch: alexnet, channels: [8, 16], hidden: [128, 64], lrn: false}
training: {epochs: 80, batch_size: 32, lr: 0.002}
attacks: {name: fgm, norm: l2, eps: 10%}
beta: [inf, 1]
early_stop: true

targets: {name: vgg, arch: vgg13, channels: [8, 16, 32]}
target_training: {epochs: 15, batch_size: 32}
