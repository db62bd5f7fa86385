# The two-block CIFAR-10 ResNet of alpha-beta-CROWN: biases, and no batch norm.
#
#   advgap import resnet2b.pth --arch examples/resnet2b.yaml --normalization robust-overfitting --out resnet2b.safetensors
input: [3, 32, 32]
layers:
  - conv: {name: conv1, out: 8, kernel: 3, stride: 2, padding: 1}
  - relu
  - sum:
      - - conv: {name: layer1.0.conv1, out: 16, kernel: 3, stride: 2, padding: 1}
        - relu
        - conv: {name: layer1.0.conv2, out: 16, kernel: 3, padding: 1}
      - - conv: {name: layer1.0.shortcut.0, out: 16, kernel: 1, stride: 2}
  - relu
  - sum:
      - - conv: {name: layer1.1.conv1, out: 16, kernel: 3, padding: 1}
        - relu
        - conv: {name: layer1.1.conv2, out: 16, kernel: 3, padding: 1}
      - [] # the identity
  - relu
  - flatten
  - linear: {name: linear1, out: 100}
  - relu
  - linear: {name: linear2, out: 10}
