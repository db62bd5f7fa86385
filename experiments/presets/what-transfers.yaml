name: what-transfers
description: >-
  Which changes to a substitute's training make its examples transfer? Each is made alone, to a narrow AlexNet
  that is trained on FGM examples of 3,000 CIFAR-10 images.
seeds: [0, 1, 2]
data: cifar10
images: {train: 3000, validation: 300, report: 2000}
substitutes: {arch: alexnet, channels: [16, 32], lrn: false}
training: {epochs: 30}
attacks: {name: fgm, norm: l2, eps: 5%}
variants:
  - {name: operator clipping, beta: 1}
  - {name: kernel clipping, beta: 1, clip_kernel: true}
  - {name: early stopping, early_stop: true}
  - {name: weight decay, training: {weight_decay: 0.005}}
  - {name: dropout, dropout: 0.5}
  - {name: batch norm, batch_norm: true}
  - {name: augmentation, training: {augment: true}}
  - {name: label smoothing, training: {label_smoothing: 0.1}}
  - {name: SAM 0.05, training: {sam: 0.05}}
  - {name: SAM 0.2, training: {sam: 0.2}}
  - {name: SAM 0.5, training: {sam: 0.5}}
  - {name: AWP, training: {awp: 0.001}} # From 0.002 up, this network does not start to learn.
  - {name: gradient penalty, training: {gradient_penalty: 0.5}}
  # LGV trains on for ten epochs at three times the rate. It needs several steps, so the baseline gets as many beside it.
  - name: LGV
    training: {epochs: 40, schedule: step, milestones: [30], decay: 3, lgv: 10}
    eval_attack: {name: lgv, steps: 10}
  - {name: ten steps, eval_attack: {name: pgd, steps: 10}}
  - {name: random noise, eval_attack: noise}
targets: [{name: vgg, arch: vgg13, channels: [16, 32, 64]}, {name: resnet20, arch: resnet20}]
target_training: {epochs: 15}
measures: true
bounds: {bracket: false}
