# The study as it was run, in format version 3.
name: complete
seeds: [0]
data:
  - {name: data, path: ./data.npz}
precision: fp32
substitutes:
  - name: mlp
    arch: mlp
    hidden: [4]
    training:
      epochs: 20
      optimizer: adam
      lr: 0.03
      schedule: step
      milestones: [15, 18]
      decay: 0.2
      objective: mtl-ibp
      eps_warmup: 6
      options: {ibp_share: 0.02}
    attacks:
      - {name: pgd, norm: linf, eps: "0.1", steps: 2}
beta: [inf]
certify: {method: complete, norm: linf, eps: "0.1", delta: 0.05, timeout: 5}
