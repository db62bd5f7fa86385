name: variants
seeds: [0]
data:
  - {name: fashion-mnist-sample, resize: 4}
images: {train: 60, validation: 10, report: 20}
precision: fp32
substitutes:
  - name: mlp
    arch: mlp
    hidden: [8]
    training: {epochs: 3, batch_size: 10, lr: 0.05, weight_decay: 0.001}
    attacks:
      - {name: fgm, norm: l2, eps: "0.1", steps: 1}
beta: [inf]
variants:
  - name: SAM
    training:
      options: {sam: "0.05"}
    reset: [training.weight_decay]
targets:
  - name: mlp
    arch: mlp
    hidden: [8]
    training: {epochs: 3, batch_size: 10, optimizer: adam, lr: 0.05, schedule: constant}
    attacks:
      - {name: none}
measures: true
