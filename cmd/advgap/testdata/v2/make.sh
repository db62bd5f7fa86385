#!/usr/bin/env bash
# This is how the files here were made. Never run it again: users have files like them.
set -euo pipefail
cd "$(dirname "$0")"
sources=../../../../models/checkpoint/testdata
python -c 'import numpy as np; np.savez("data.npz", x=np.random.default_rng(0).integers(0, 256, (30, 3, 8, 8), "uint8"), y=np.arange(30) % 3)'
advgap import $sources/exported/mixed-2.13.pt2 --out program.safetensors
advgap import $sources/hub/vit_tiny_patch8_32 --out preprocessing.safetensors
cp $sources/exported/plain.pt2 .
advgap transfer --from program.safetensors --to plain.pt2 --data data.npz --limit 6 --attack fgm --eps 2 --out table
rm -r plain.pt2 table/{figures,tables,report.html}
find table \( -name '.*' -o -name lock -o -name log.txt \) -delete
sed -i "s|$PWD|.|g" table/plan.json
