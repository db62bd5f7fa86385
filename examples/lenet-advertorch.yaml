# The MNIST LeNet of AdverTorch, which takes raw pixels.
#
#   advgap import mnist_lenet5_advtrained.pt --arch examples/lenet-advertorch.yaml --normalization none --out lenet.safetensors
input: [1, 28, 28]
layers:
  - conv: {name: conv1, out: 32, kernel: 3, padding: 1}
  - relu
  - max_pool: 2
  - conv: {name: conv2, out: 64, kernel: 3, padding: 1}
  - relu
  - max_pool: 2
  - flatten
  - linear: {name: linear1, out: 200}
  - relu
  - linear: {name: linear2, out: 10}
