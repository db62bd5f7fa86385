name: lipschitz-cifar10
description: >-
  A 1-Lipschitz convolutional network for CIFAR-10, certified within L2 36/255 by one forward pass.
data: cifar10
images: {whole: true, whole_test: true, validation: 300}

substitutes: lip-conv
training:
  objective: margin
  epochs: 66
  batch_size: 500
  lr: 0.02
  lr_warmup: 1
  eps_warmup: 6
  margin_scale: 1.75
  margin_temperature: 0.15
  margin_saturation: 0.1
  translate: 2
  flip: 0.5

attacks: {name: fgm, norm: l2, eps: 36/255}
certify: {method: lipschitz, norm: l2, eps: 36/255}
