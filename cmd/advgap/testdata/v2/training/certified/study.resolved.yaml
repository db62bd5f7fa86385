name: certified
seeds: [0]
data:
  - {name: fashion-mnist-sample, resize: 4}
images: {train: 200, report: 20, whole: true}
precision: fp32
substitutes:
  - name: mlp
    arch: mlp
    hidden: [8]
    training: {epochs: 3, batch_size: 10, optimizer: adam, lr: 0.05, schedule: constant}
    attacks:
      - {name: none}
beta: [inf]
certify:
  method: crown
  norm: linf
  eps: "0.002"
  delta: 0.05
  pac_bayes:
    prior_share: 0.7
    sigmas: [0.001]
    epochs: 1
