# The study as it was run, in format version 3.
name: data-free
seeds: [0]
data:
  - {name: data, path: ./data.npz}
images: {whole: true, whole_test: true}
precision: fp32
substitutes:
  - name: lip-mlp
    arch: lip-mlp
    hidden: []
    cpl: [4]
    training:
      epochs: 30
      batch_size: 256
      optimizer: adam
      lr: 0.03
      schedule: cosine
      objective: margin
      eps_warmup: 10
      options: {margin_saturation: 0, margin_scale: 1.5, margin_temperature: 0.25}
    attacks:
      - {name: fgm, norm: l2, eps: "0.1", steps: 1}
beta: [inf]
certify:
  method: lipschitz
  norm: l2
  eps: "0.1"
  delta: 0.05
  pac_bayes: {data_free: true, kl_weight: 3}
