# shellcheck shell=bash
# Makes the files that the manual names, from those that manual_test.go has written.
set -euo pipefail
export ADVGAP_CACHE=$PWD/cache

# Every data set's name finds a small set in the cache.
mkdir -p cache/{cifar10,cifar100,svhn,mnist,fashion-mnist}
tar -czf cache/cifar10/cifar-10-binary.tar.gz --remove-files data_batch_1.bin test_batch.bin
tar -czf cache/cifar100/cifar-100-binary.tar.gz --remove-files train.bin test.bin
tar -xzf "$ROOT/data/testdata/formats.tar.gz" -C cache/svhn --strip-components 2 colour/svhn
cp "$ROOT"/data/sample/*.gz cache/mnist
cp "$ROOT"/data/sample/*.gz cache/fashion-mnist

cp cache/cifar*/*.tar.gz .
cp a.pth resnet20.th
cp -r "$ROOT/examples" .
[ ! -d "$ROOT/studies" ] || cp -r "$ROOT/studies" .

advgap import a.pth --normalization none --out cache/a.safetensors >/dev/null
cp cache/a.safetensors .
advgap import b.pth --normalization none --out b.safetensors >/dev/null
for split in train test; do
  advgap eval cache/a.safetensors --data cifar10 --split $split --save my-images/$split/ >/dev/null
done
