name: data-free-cifar10
description: >-
  The preset data-free on CIFAR-10, within L2 36/255. Its settings were not tuned.
data: cifar10
images: {whole: true, whole_test: true}

substitutes: {arch: lip-mlp, frequencies: 6, cpl: [8], hidden: [], mean: 0.5, std: 1}
training:
  objective: margin
  optimizer: adam
  epochs: 100
  batch_size: 500
  lr: 0.03
  eps_warmup: 10
  margin_scale: 1
  margin_temperature: 0.1
  margin_saturation: 0.3

attacks: {name: fgm, norm: l2, eps: 36/255}
certify: {method: lipschitz, norm: l2, eps: 36/255, pac_bayes: {data_free: true, kl_weight: 3.3, priors: 1e35}}
