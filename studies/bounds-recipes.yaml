name: bounds-recipes
description: >-
  The study bounds-linf with the next change towards Xiao, Sun and Luo's settings: standard training follows
  Neyshabur's recipe, and adversarial training Xiao's, cut from 200 epochs to 60.
seeds: [0, 1, 2]
data: cifar10
images: {train: 2000, whole: true, validation: 100, report: 2000}
precision: fp32

substitutes:
  - name: standard
    arch: vgg11
    channels: [16, 32, 64, 128]
    training: {epochs: 1000, stop_loss: 0.01, batch_size: 64, optimizer: sgd, lr: 0.01, momentum: 0.9}
    attacks: none
  - name: adversarial
    arch: vgg11
    channels: [16, 32, 64, 128]
    init: kaiming
    training:
      epochs: 60
      batch_size: 128
      optimizer: sgd
      lr: 0.1
      momentum: 0.9
      weight_decay: 5e-4
      schedule: step
      milestones: [18, 36, 48]
      decay: 0.2
      predicted_labels: true
attacks: {name: pgd, norm: linf, eps: 8/255, steps: 3}

bounds:
  attack: {name: pgd, norm: linf, eps: 8/255, steps: 10}
