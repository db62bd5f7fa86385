input: [3, 32, 32]
layers:
  - conv: {name: features.0, out: 2, kernel: 3, stride: 4}
  - batch_norm: features.1
  - relu
  - max_pool: 4
  - flatten
  - linear: {name: linear, out: 3}
