package hub

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file reads the variables of huggingface_hub as that library does.

func home() string {
	return expand(cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface")))
}

func cacheFolder() string {
	return expand(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home(), "hub")))
}

func endpoint() string {
	return strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
}

// offline returns the variable that forbids downloads, or "".
func offline() string {
	name := "HF_HUB_OFFLINE"
	if os.Getenv(name) == "" {
		name = "TRANSFORMERS_OFFLINE"
	}
	if isTrue(name) {
		return name
	}
	return ""
}

const withholdToken = "HF_HUB_DISABLE_IMPLICIT_TOKEN"

func token() string {
	if isTrue(withholdToken) {
		return ""
	}
	if given := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))); given != "" {
		return given
	}
	saved, _ := os.ReadFile(expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home(), "token")))) // Most models need none.
	return strings.TrimSpace(string(saved))
}

func isTrue(name string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv(name)))
}

// seconds is the time that a variable gives, or 0.
func seconds(name string) time.Duration {
	n, _ := strconv.ParseUint(os.Getenv(name), 10, 32) // The default serves for other text.
	return time.Duration(n) * time.Second
}

var variable = regexp.MustCompile(`\$(\w+|\{[^}]*\})`)

// expand replaces a leading ~ or ~USER, and then $NAME and ${NAME}. What is not known stays as it is written.
func expand(path string) string {
	first, _, _ := strings.Cut(path, "/")
	if name, ok := strings.CutPrefix(first, "~"); ok {
		path = cmp.Or(homeOf(name), first) + path[len(first):]
	}
	return variable.ReplaceAllStringFunc(path, func(written string) string {
		if value, ok := os.LookupEnv(strings.Trim(written, "${}")); ok {
			return value
		}
		return written
	})
}

// homeOf is the home folder of a user, or for no name that of this process. It is "" if it is not known.
func homeOf(name string) string {
	lookUp := func() (*user.User, error) { return user.Lookup(name) }
	if name == "" {
		if dir := os.Getenv("HOME"); dir != "" {
			return dir
		}
		lookUp = user.Current
	}
	if u, err := lookUp(); err == nil {
		return u.HomeDir
	}
	return ""
}
