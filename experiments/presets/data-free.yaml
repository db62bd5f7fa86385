name: data-free
description: >-
  A bound on the true robust error of a small 1-Lipschitz MNIST network within L2 0.5, from the training set alone,
  with a PAC-Bayes prior that has seen no data.
data: mnist
images: {whole: true, whole_test: true}

substitutes: {arch: lip-mlp, frequencies: 9, border: 4, cpl: [20], hidden: []}
training:
  objective: margin
  optimizer: adam
  epochs: 1000
  batch_size: 500
  lr: 0.03
  eps_warmup: 20
  margin_scale: 1
  margin_temperature: 0.1
  margin_saturation: 0.3

attacks: {name: fgm, norm: l2, eps: 0.5}
certify:
  method: lipschitz
  norm: l2
  eps: 0.5
  # The manual's page on certificates lists the family of priors that this number covers.
  pac_bayes: {data_free: true, kl_weight: 3.3, priors: 1e35}
