name: wang-farnia-spectral
description: >-
  Figure 1 and Tables 1 and 5 to 8 of Wang and Farnia's "On the Role of Generalization in
  Transferability of Adversarial Examples": substitutes with and without spectral clipping, with β
  chosen on validation images. The paper runs the L∞ attacks on CIFAR-10 alone, and this study on all
  three data sets.
data: [cifar10, cifar100, svhn]

substitutes: [alexnet, inception]
training: {epochs: 100, batch_size: 128, optimizer: adam, lr: 0.0002} # The paper gives no rate. At 0.001 AlexNet learns far more slowly.
attacks: # pgd takes 15 steps of 1.5ε/15
  - {name: fgm, norm: l2, eps: 5%}
  - {name: pgd, norm: l2, eps: 5%}
  - {name: fgm, norm: linf, eps: 8/255}
  - {name: pgd, norm: linf, eps: 8/255}
beta: [inf, 1, 1.3, 1.6, 2, 3]
clip_kernel: true # the paper's figures fit the flattened kernel's norm, not the operator's
choose_beta: true

targets: [vgg16, resnet18]
target_training: {epochs: 100, batch_size: 128, optimizer: adam, lr: 0.001}
bounds: true
