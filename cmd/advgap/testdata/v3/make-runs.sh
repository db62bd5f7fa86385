#!/usr/bin/env bash
# This is how the run folders under runs/ were made. Never run it again: users have folders like them.
set -euo pipefail
mkdir "$(dirname "$0")/runs"
cd "$(dirname "$0")/runs"
python -c '
import numpy as np
y = np.arange(120) % 3
x = np.random.default_rng(0).integers(0, 128, (120, 1, 4, 4), "uint8")
x[np.arange(120), 0, y] += 100
np.savez("data.npz", x_train=x[:90], y_train=y[:90], x_test=x[90:], y_test=y[90:])'
cat >own.py <<'PYTHON'
import torch


def train(x, y, seed):
    layer = torch.nn.Linear(16, 3, bias=False)
    layer.weight.data = torch.stack([x[y == c].flatten(1).mean(0) for c in range(3)])
    return torch.nn.Sequential(torch.nn.Flatten(), layer).eval()
PYTHON
cat >python.yaml <<'YAML'
name: python
data: data.npz
substitutes: {name: own, train: own.py:train}
targets: {arch: mlp, hidden: 4}
target_training: {epochs: 20, lr: 0.03}
eval_attacks: {name: fgm, norm: linf, eps: 0.2}
YAML
cat >data-free.yaml <<'YAML'
name: data-free
data: data.npz
images: {whole: true, whole_test: true}
substitutes: {arch: lip-mlp, cpl: [4], hidden: []}
training: {objective: margin, optimizer: adam, epochs: 30, lr: 0.03}
attacks: {name: fgm, norm: l2, eps: 0.1}
certify: {method: lipschitz, norm: l2, eps: 0.1, pac_bayes: {data_free: true}}
YAML
cat >complete.yaml <<'YAML'
name: complete
data: data.npz
substitutes: {arch: mlp, hidden: 4}
training: {objective: mtl-ibp, epochs: 20, lr: 0.03}
attacks: {name: pgd, norm: linf, eps: 0.1, steps: 2}
certify: {method: complete, norm: linf, eps: 0.1, timeout: 5}
YAML
for study in python data-free complete; do advgap run $study.yaml --precision fp32 --out $study; done

for seed in 0 1; do advgap train --arch mlp --hidden 4 --data data.npz --epochs 20 --lr 0.03 --seed $seed --out m$seed; done
table=(advgap transfer --from m0/model.safetensors --to m1/model.safetensors --data data.npz --norm linf --eps 0.2)
"${table[@]}" --attack fgm --save saved/
"${table[@]}" --attack pgd --attack auto-fast --examples theirs=saved --out paired

rm -rf m0 m1 saved ./*/{figures,tables,tensorboard,report.html} own.py __pycache__ data.npz ./*.yaml
find . -mindepth 1 \( -name '.*' -o -name lock -o -name log.txt \) -delete
sed -i "s|$PWD|.|g" ./*/plan.json ./*/*.yaml python/jobs/python-train-*/result.json
