#!/usr/bin/env bash
# How version 1 of advgap made this folder. Keep the files as they are: a later
# format gets a folder of its own. It needs advgap and PyTorch.
set -euo pipefail
cd "$(dirname "$0")"
read -r -d '' -a flags <train.flags || true

advgap run study.yaml --out run --device cpu
advgap train "${flags[@]}" --out trained

# A history that cannot be written stops training after its first epoch.
mkdir -p interrupted
cp trained/job.json interrupted/
mkdir interrupted/history.json
advgap train "${flags[@]}" --out interrupted && exit 1
rm -r interrupted/history.json interrupted/failed.txt

advgap transfer --from trained/model.safetensors --to trained/initial.safetensors --data fashion-mnist-sample \
  --limit 8 --attack fgm --eps 0.5 --target-class 0 --save examples.npz
advgap export trained/model.safetensors --out exported.pt --module exported.py
python -B -c 'import exported, numpy, torch
print(exported.load("exported.pt")(torch.tensor(numpy.load("examples.npz")["x"])).flatten().tolist())' >logits.json

rm -r exported.py run/{figures,tables,report.html}
find . \( -name log.txt -o -name lock -o -name '.[a-z]*' \) -delete
