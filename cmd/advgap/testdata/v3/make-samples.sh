#!/usr/bin/env bash
# This is how samples.safetensors was made, and PyTorch's logits for each set of its weights. Never run it again: users have files like it.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
advgap train --arch mlp --hidden 4 --data fashion-mnist-sample --limit 500 --epochs 3 --lr 0.01 --lgv 2 --out "$work/run"
cp "$work/run/model.safetensors" samples.safetensors
advgap export samples.safetensors --out "$work/net.pt" --module "$work/net.py"
PYTHONPATH=$work python -c '
import net, sys, torch, safetensors.torch
stored, model, results = safetensors.torch.load_file("samples.safetensors"), net.load(sys.argv[1]), {"x": torch.rand(2, 1, 28, 28)}
for sample in "sample 0/", "sample 1/":
    model.load_state_dict({key.removeprefix(sample): w for key, w in stored.items() if key.startswith(sample)}, strict=False)
    results[sample + "logits"] = model(results["x"])
safetensors.torch.save_file(results, "samples-results.safetensors")' "$work/net.pt"
