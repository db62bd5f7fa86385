# The network of grey.pt, traced.pt and scripted.pt.
input: [1, 28, 28]
layers:
  - conv: {name: "0", out: 4, kernel: 5, stride: 4}
  - batch_norm: "1"
  - tanh
  - dropout
  - flatten
  - linear: {name: "5", out: 10}
