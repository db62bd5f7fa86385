// Package python holds the source of the Python side of plug-ins, so that the program runs them without the package
// installed.
package python

import "embed"

// Server has the folder advgap/_server, which imports nothing else of the package.
//
//go:embed advgap/_server/*.py
var Server embed.FS
