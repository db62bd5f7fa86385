#!/usr/bin/env bash
# This is how the files here were made. Never run it again: users have files like them.
set -euo pipefail
cd "$(dirname "$0")"
read -r -a flags <train.flags

advgap run variants.yaml --out variants --device cpu
advgap run certified.yaml --out certified --device cpu
advgap train "${flags[@]}" --epochs 2 --out finished
advgap train "${flags[@]}" --epochs 1 --attack game --eps 0.5 --steps 1 --out game
advgap eval game/model.safetensors --data fashion-mnist-sample --limit 4 --attack game --eps 0.5 --save game/examples.npz

rm -r {variants,certified}/{figures,tables,tensorboard,report.html} {variants,certified}/jobs/*/state.safetensors game/{state.safetensors,initial.safetensors,*.json}
find . \( -name '.?*' -o -name lock -o -name log.txt -o -name 'events.*' \) -delete
