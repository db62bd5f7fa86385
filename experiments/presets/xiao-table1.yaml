name: xiao-table1
description: >-
  Table 1 of Xiao, Sun and Luo's "PAC-Bayesian Spectrally-Normalized Bounds for Adversarially Robust
  Generalization": the gaps and bounds of VGG-19. As in the paper, standard training follows
  Neyshabur's recipe and adversarial training Xiao's. The recipes differ in learning rate, weight decay,
  normalisation and length, so the attack is not all that parts the two models. Neither augments, as
  Xiao's program draws its crops and flips only once. The paper gives no budget for MNIST, which takes CIFAR's here.
data: [{name: mnist, resize: 32}, cifar10, cifar100]
images: {whole: true, whole_test: true, validation: 1000} # validation only draws the training curves

substitutes:
  - name: standard
    arch: vgg19
    training: {epochs: 1000, stop_loss: 0.01, batch_size: 64, optimizer: sgd, lr: 0.01, momentum: 0.9}
    attacks: none
  - name: adversarial
    arch: vgg19
    init: kaiming
    mean: 0 # Xiao's networks see raw pixels
    std: 1
    training:
      epochs: 200
      batch_size: 128
      optimizer: sgd
      lr: 0.1
      momentum: 0.9
      weight_decay: 5e-4
      schedule: step
      milestones: [60, 120, 160]
      decay: 0.2
      predicted_labels: true
attacks: {name: pgd, norm: linf, eps: 8/255, steps: 20, step_size: 2/255}

bounds: {convention: kernel} # as both programs measure; only operator gives a true bound
