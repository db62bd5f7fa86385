name: game-control
description: >-
  The control for the study game: random noise within the same budget, shown to the same targets. The substitute
  plays no part, as the attack starts at a random point of the ball and takes a step that is too small to count,
  so the run's warnings of a weak attack are expected.
seeds: [0, 1, 2]
data: cifar10
images: {train: 2000, validation: 100, report: 2000}
precision: fp32

substitutes: {arch: mlp, hidden: 8}
training: {epochs: 1, batch_size: 64}
eval_attacks: {name: pgd, norm: l2, eps: 5%, steps: 1, step_size: 1e-9, random_start: true}

targets: {name: vgg, arch: vgg13, channels: [8, 16, 32]}
target_training: {epochs: 15, batch_size: 64}
