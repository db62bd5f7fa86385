# shellcheck shell=bash
# Makes the package. Sourced by build.sh, once libtorch's flags are set.

# Copies the licences of Go and of each module in the program to the folder $1.
copy_licences() {
  local name folder
  {
    echo "go $(go env GOROOT)"
    go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/advgap | sort -u
  } | while read -r name folder; do
    mkdir -p "$1/$name"
    find "$folder/" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\|unlicense\)[^/]*' -exec cp -t "$1/$name" {} +
  done
}

# Writes the archive $1. It runs in a subshell, for the sake of its trap.
pack() (
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  package=$scratch/advgap
  mkdir -p "$package"/{bin,libexec} "$(dirname "$1")"

  # With the new tags, the launcher's library path overrules the one that is built in.
  go build -trimpath -ldflags '-s -extldflags=-Wl,--enable-new-dtags' -o "$package/libexec/advgap" ./cmd/advgap
  cp packaging/launcher "$package/bin/advgap"
  cp third_party/libtorch.sh "$package/libexec"
  version=$(libtorch_version "$LIBTORCH") build=cpu_mkl
  [ ! -f "$LIBTORCH/lib/libtorch_cuda.so" ] || build=cuda
  printf '%s\n' "$version" "$build" "$LIBTORCH" >"$package/libexec/built-against"

  cp -r --parents LICENSE data/sample/LICENSE README.md CHANGELOG.md docs examples studies python/{advgap/*.py,advgap/py.typed,examples/*.py,pyproject.toml} "$package"
  copy_licences "$package/licences"
  tar -czf "$scratch/archive" --owner=0 --group=0 --mode=u+w,a+rX,go-w -C "$scratch" advgap
  mv "$scratch/archive" "$1"
  say "wrote $1 ($(du -h "$1" | cut -f1)), which needs libtorch $version"
)
