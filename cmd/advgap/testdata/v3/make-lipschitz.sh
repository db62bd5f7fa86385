#!/usr/bin/env bash
# This is how lipschitz.safetensors was made, and PyTorch's results for it. Never run it again: users have files like it.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
sed 's/input: .*/input: [1, 28, 28]/; s/out: 3,/out: 10,/' ../../../../models/checkpoint/testdata/lipschitz-layers.yaml >"$work/net.yaml"
advgap train --arch "$work/net.yaml" --data fashion-mnist-sample --limit 500 --epochs 2 --objective margin --norm l2 --eps 0.5 --out "$work/run"
cp "$work/run/model.safetensors" lipschitz.safetensors
advgap export lipschitz.safetensors --out "$work/net.pt" --module "$work/net.py"
PYTHONPATH=$work python -c '
import net, sys, torch, safetensors.torch
x = torch.rand(2, 1, 28, 28, requires_grad=True)
logits = net.load(sys.argv[1])(x)
(gradient,) = torch.autograd.grad(logits[:, 0].sum(), x)
safetensors.torch.save_file({"x": x, "logits": logits, "gradient": gradient.contiguous()}, "lipschitz-results.safetensors")' "$work/net.pt"
