// Package canon compares and copies settings by their JSON, the form in which they are stored and hashed.
package canon

import "encoding/json"

// JSON returns the JSON of resolved settings, which hold nothing that JSON cannot.
func JSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Equal reports whether two settings have the same JSON.
func Equal[T any](a, b T) bool { return JSON(a) == JSON(b) }

// As returns a deep copy of settings as a T, which must be able to hold their JSON.
func As[T any](settings any) (copied T) {
	if err := json.Unmarshal([]byte(JSON(settings)), &copied); err != nil {
		panic(err)
	}
	return copied
}
