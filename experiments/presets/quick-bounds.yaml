name: quick-bounds
description: >-
  Xiao, Sun and Luo's Table 1 at a laptop's size: standard against adversarial training of a
  narrow VGG, each until it fits 2,000 images of MNIST, CIFAR-10 or CIFAR-100.
data: [{name: mnist, resize: 32}, cifar10, cifar100]
images: {train: 2000, whole: true, validation: 100, report: 2000}

substitutes: {arch: vgg11, channels: [16, 32, 64, 128]}
training: {epochs: 40, batch_size: 50, lr: 0.002, schedule: cosine}
attacks: [none, {name: pgd, norm: l2, eps: 0.5, steps: 3}]

bounds:
  attack: {name: pgd, norm: l2, eps: 0.5, steps: 10}
