name: stored
seeds: [0]
data:
  - {name: fashion-mnist-sample, resize: 8}
images: {train: 100, validation: 10, report: 40}
precision: fp32
substitutes:
  - name: alexnet
    arch: alexnet
    channels: [4]
    hidden: [8]
    activation: elu
    training: {epochs: 12, batch_size: 20, optimizer: adam, lr: 0.03, schedule: constant}
    attacks:
      - {name: fgm, norm: l2, eps: 25%, steps: 1}
beta: [inf, 1.5]
early_stop: true
targets:
  - name: mlp
    arch: mlp
    hidden: [8]
    training: {epochs: 6, batch_size: 20, optimizer: adam, lr: 0.02, schedule: constant}
    attacks:
      - {name: none}
bounds: {delta: 0.05, convention: operator, tau: 0.5}
