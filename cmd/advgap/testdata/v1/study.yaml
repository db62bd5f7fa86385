name: stored
data: {name: fashion-mnist-sample, resize: 8}
images: {train: 100, validation: 10, report: 40}
precision: fp32
substitutes: {arch: alexnet, channels: 2, hidden: 8}
training: {epochs: 6, batch_size: 20, lr: 0.02}
attacks: {name: fgm, eps: 20%}
beta: [inf, 2]
early_stop: true
targets: {arch: mlp, hidden: 8}
target_training: {epochs: 6, batch_size: 20, lr: 0.02}
bounds: true
