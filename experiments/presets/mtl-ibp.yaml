name: mtl-ibp
description: >-
  An MNIST network that is trained on a mix of IBP's loss and the attacked loss, and certified within L∞ 0.1 by branch and bound.
data: mnist
images: {whole: true, whole_test: true, validation: 300}

substitutes: {arch: wong-kolter, channels: [32, 64], hidden: 256}
training:
  objective: mtl-ibp
  ibp_share: 0.03
  epochs: 16
  eps_warmup: 2
  optimizer: muon
  lr: 0.01
  schedule: cosine
  warp: 0.4

# Training takes a wider budget than is certified, and one step from a random point to a corner of the ball.
attacks: {name: pgd, norm: linf, eps: 0.14, steps: 1, step_size: 0.28, random_start: true}
certify: {method: complete, norm: linf, eps: 0.1, timeout: 10}
