// Package lists has the functions on slices that the standard library lacks.
package lists

import (
	"fmt"
	"slices"
	"strings"
)

// GroupBy keeps the groups, and the items in each, in the order in which they come.
func GroupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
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

// Each returns f of each item, or nil if there is none.
func Each[T, U any](items []T, f func(T) U) (out []U) {
	for _, item := range items {
		out = append(out, f(item))
	}
	return out
}

// Where returns the items that are to be kept.
func Where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// AddNew appends the items that a list lacks, each once. It skips zero values, which stand for no item.
func AddNew[T comparable](list []T, items ...T) []T {
	var none T
	for _, item := range items {
		if item != none && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Join prints each item, with a separator between them.
func Join[T any](items []T, separator string) string {
	return strings.Join(Each(items, func(item T) string { return fmt.Sprint(item) }), separator)
}
