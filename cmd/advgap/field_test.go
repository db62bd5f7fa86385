package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// field runs "field NAME PATH": it sets $NAME to a value of the JSON that the
// last command printed, at a path such as targets.0.rate.
func field(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(args[1], ".") {
		if i, err := strconv.Atoi(key); err == nil {
			value = value.([]any)[i]
		} else if value = value.(map[string]any)[key]; value == nil {
			ts.Fatalf("%s is missing or null", args[1])
		}
	}
	ts.Setenv(args[0], fmt.Sprint(value))
}
