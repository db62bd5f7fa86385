package flags

import (
	"reflect"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// GroupedHelp is the help of a command whose flags are in groups. It keeps their order, where the
// library's would sort them by the alphabet. A flag that has no group joins the one before it.
const GroupedHelp = `NAME:
   {{template "helpNameTemplate" .}}

USAGE:
   {{template "usageTemplate" .}}

DESCRIPTION:
   {{template "descriptionTemplate" .}}
{{- $group := ""}}{{range .VisibleFlags}}{{if and .Category (ne .Category $group)}}{{$group = .Category}}

{{$group}}:{{end}}
   {{.}}{{end}}
`

// Group puts flags under one heading of [GroupedHelp].
func Group(heading string, flags ...cli.Flag) []cli.Flag {
	for _, flag := range flags { // Every kind of flag has the field, and none has a method that sets it.
		reflect.ValueOf(flag).Elem().FieldByName("Category").SetString(strings.ToUpper(heading))
	}
	return flags
}

// Arrange joins groups, and moves the flags that mostUsed names into a group before them all.
func Arrange(mostUsed string, groups ...[]cli.Flag) []cli.Flag {
	rest := slices.Concat(groups...)
	var first []cli.Flag
	for name := range strings.FieldsSeq(mostUsed) {
		i := slices.IndexFunc(rest, func(flag cli.Flag) bool { return flag.Names()[0] == name })
		first = append(first, rest[i])
		rest = slices.Delete(rest, i, i+1)
	}
	return append(Group("Most used", first...), rest...)
}
