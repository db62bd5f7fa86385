# Every kind of layer, under names that are awkward in Python.
name: 'a """quoted""" \ name'
input: [3, 32, 32]
layers:
  - conv: {name: forward.inner, out: 4, kernel: 4, stride: 2, padding: 1, bias: false}
  - batch_norm: {name: forward, eps: 0.01}
  - elu
  - lrn: {size: 2, alpha: 0.5, beta: 0.6, k: 2}
  - sum:
      - - conv: {name: '"); raise SystemExit(1) # \', out: 6, kernel: 3, stride: 2, padding: 1}
        - concat: [[tanh], [{sequence: [relu, {dropout: 0.3}]}]]
        - conv: {name: mean, out: 6, kernel: 1}
      - - subsample: {stride: 2, pad_channels: 1}
      - - avg_pool: 2
        - conv: {name: model.mean, out: 6, kernel: 1}
  - concat:
      - []
      - - max_pool: {kernel: 3, stride: 1, padding: 1}
      - - avg_pool: {kernel: 3, stride: 1, padding: 1, count_padding: false}
      - - avg_pool: {kernel: 3, stride: 1, padding: 1}
  - concat: [[silu], [gelu], [sigmoid], [leaky_relu], [{leaky_relu: 0.3}]]
  - conv: {name: grouped, out: 8, kernel: 3, stride: 2, groups: 4, pad: [0, 1, 2, 1]}
  - layer_norm: channels
  - conv: {name: dilated, out: 8, kernel: 2, dilation: 3, padding: 1, groups: 8}
  - layer_norm: {name: whole, whole: true, eps: 0.1}
  - conv: {name: wide, out: 8, kernel: 1, width: 3, dilation: 2, pad: [2, 2, 0, 0]}
  - sum: [[{max_pool: {kernel: 3, stride: 2, ceil_mode: true}}], [{avg_pool: {kernel: 3, stride: 2, ceil_mode: true}}]]
  - global_avg_pool
  - flatten
  - layer_norm: vector
  - batch_norm: eval
  - linear: {name: "größe 🙂", out: 3}
