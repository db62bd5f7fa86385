// Package version tells which advgap this is.
package version

import "runtime/debug"

// String is advgap's own version, as the Go toolchain recorded it.
func String() string {
	const module = "github.com/advgap/advgap"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
