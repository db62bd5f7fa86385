package report

import "slices"

// groupBy keeps the groups, and the items in each, in the order in which they come.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	place := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := place[k]; !seen {
			place[k], groups = len(groups), append(groups, nil)
		}
		groups[place[k]] = append(groups[place[k]], item)
	}
	return groups
}

// distinct lists the items' keys, each once.
func distinct[T any](items []T, key func(T) string) []string {
	return each(groupBy(items, key), func(group []T) string { return key(group[0]) })
}

func each[T, U any](items []T, f func(T) U) (out []U) {
	for _, item := range items {
		out = append(out, f(item))
	}
	return out
}

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func orZero[T any](value T, wanted bool) (_ T) {
	if wanted {
		return value
	}
	return
}
