name: extend
data: fashion-mnist-sample
images: {train: 1000, validation: 200, report: 500}

substitutes: {arch: mlp, hidden: 128}
training: {epochs: 10}
attacks: {name: noisy-fgm, eps: 10%, copies: 2}
logit_squeezing: [0, 0.1]

targets: lenet
target_training: {epochs: 10}
