package report

import "github.com/advgap/advgap/internal/lists"

// distinct lists the items' keys, each once.
func distinct[T any](items []T, key func(T) string) []string {
	return lists.Each(lists.GroupBy(items, key), func(group []T) string { return key(group[0]) })
}

func orZero[T any](value T, wanted bool) (_ T) {
	if wanted {
		return value
	}
	return
}
