name: stored
data: {name: fashion-mnist-sample, resize: 8}
images: {train: 100, validation: 10, report: 40}
precision: fp32
substitutes: {arch: alexnet, channels: 4, hidden: 8, activation: elu}
training: {epochs: 12, batch_size: 20, lr: 0.03}
attacks: {name: fgm, eps: 25%}
beta: [inf, 1.5]
early_stop: true
targets: {arch: mlp, hidden: 8}
target_training: {epochs: 6, batch_size: 20, lr: 0.02}
bounds: true
