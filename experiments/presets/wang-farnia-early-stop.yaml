name: wang-farnia-early-stop
description: >-
  Tables 2 to 4 of Wang and Farnia's "On the Role of Generalization in Transferability of Adversarial
  Examples": substitutes at their last epoch, and at the epoch of their best validation accuracy.
data: [cifar10, cifar100, svhn]

substitutes: [alexnet, inception]
training: {epochs: 100, batch_size: 128, optimizer: adam, lr: 0.0002} # The paper gives no rate. At 0.001 AlexNet learns far more slowly.
attacks: # pgd takes 15 steps of 1.5ε/15
  - {name: fgm, norm: l2, eps: 5%}
  - {name: pgd, norm: l2, eps: 5%}
early_stop: true

targets: [vgg16, resnet18]
target_training: {epochs: 100, batch_size: 128, optimizer: adam, lr: 0.001}
bounds: true
