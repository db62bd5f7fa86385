name: bounds
description: >-
  Standard against adversarial training of a narrow VGG, by one recipe, on 2,000 CIFAR-10
  images, over three seeds.
seeds: [0, 1, 2]
data: cifar10
images: {train: 2000, whole: true, validation: 100, report: 2000}
precision: fp32

substitutes: {arch: vgg11, channels: [16, 32, 64, 128]}
training: {epochs: 40, batch_size: 50, lr: 0.002, schedule: cosine}
attacks: [none, {name: pgd, norm: l2, eps: 0.5, steps: 3}]

bounds:
  attack: {name: pgd, norm: l2, eps: 0.5, steps: 10}
