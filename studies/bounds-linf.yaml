name: bounds-linf
description: >-
  The study bounds with one change towards Xiao, Sun and Luo's settings: the attack is in L∞, at 8/255.
seeds: [0, 1, 2]
data: cifar10
images: {train: 2000, whole: true, validation: 100, report: 2000}
precision: fp32

substitutes: {arch: vgg11, channels: [16, 32, 64, 128]}
training: {epochs: 40, batch_size: 50, lr: 0.002, schedule: cosine}
attacks: [none, {name: pgd, norm: linf, eps: 8/255, steps: 3}]

bounds:
  attack: {name: pgd, norm: linf, eps: 8/255, steps: 10}
