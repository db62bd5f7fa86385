data: {name: fashion-mnist-sample, resize: 4}
images: {train: 60, validation: 10, report: 20}
precision: fp32
substitutes: {arch: mlp, hidden: 8}
training: {epochs: 3, lr: 0.05, batch_size: 10, weight_decay: 0.001}
attacks: {name: fgm, eps: 0.1}
variants: {name: SAM, training: {sam: 0.05, weight_decay: 0}}
targets: {arch: mlp, hidden: 8}
target_training: {epochs: 3, lr: 0.05, batch_size: 10}
measures: true
