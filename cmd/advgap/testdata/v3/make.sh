#!/usr/bin/env bash
# This is how the files here were made. Never run it again: users have files like them.
set -euo pipefail
cd "$(dirname "$0")"
for name in casts float64 straight-through; do
  advgap import "../../../../models/checkpoint/testdata/meanings/$name.pt2" --out "$name.safetensors"
done
