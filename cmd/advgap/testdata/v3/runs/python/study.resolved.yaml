# The study as it was run, in format version 3.
name: python
seeds: [0]
data:
  - {name: data, path: ./data.npz}
precision: fp32
substitutes:
  - name: own
    train: ./own.py:train
    attacks:
      - {name: none}
beta: [inf]
targets:
  - name: mlp
    arch: mlp
    hidden: [4]
    training: {epochs: 20, batch_size: 128, optimizer: adam, lr: 0.03, schedule: constant}
    attacks:
      - {name: none}
eval_attacks:
  - {name: fgm, norm: linf, eps: "0.2"}
