input: [1, 8, 8]
layers:
  - conv: {name: stem, out: 2, kernel: 3, padding: 1, bias: false}
  - batch_norm: {name: norm, eps: 0.01}
  - elu
  - lrn: {size: 2, alpha: 0.5, beta: 0.6, k: 2}
  - sum:
      - [{conv: {name: body, out: 4, kernel: 3, stride: 2, padding: 1}}, tanh]
      - [{subsample: {stride: 2, pad_channels: 1}}]
  - concat:
      - [{max_pool: 4}]
      - [{avg_pool: {kernel: 4, padding: 1, count_padding: false}}]
      - [{sequence: [relu, global_avg_pool]}]
  - flatten
  - dropout: 0.1
  - linear: {name: head, out: 10}
