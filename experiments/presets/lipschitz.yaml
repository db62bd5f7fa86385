name: lipschitz
description: >-
  A 1-Lipschitz network for MNIST, certified within L2 1.58 by one forward pass, beside Xiao, Sun and Luo's Theorem 1.
data: mnist
images: {whole: true, whole_test: true, validation: 300}

substitutes: lip-mlp
training:
  objective: margin
  epochs: 100
  batch_size: 1000
  lr: 0.02
  lr_warmup: 1
  eps_warmup: 8
  margin_scale: 1.05
  margin_temperature: 0.22
  margin_saturation: 0.5
  warp: 0.4

attacks: {name: fgm, norm: l2, eps: 1.58}
certify: {method: lipschitz, norm: l2, eps: 1.58}
bounds: {attack: {name: pgd, steps: 3}, bracket: false}
