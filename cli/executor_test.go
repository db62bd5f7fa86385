package cli

import (
	"strings"
	"testing"
)

func TestAutoIsEveryGPU(t *testing.T) {
	for _, c := range []struct {
		flag string
		gpus int
		want string
	}{{"auto", 0, "auto"}, {"auto", 3, "cuda:0 cuda:1 cuda:2"}, {"cuda:2,cuda:0", 3, "cuda:2 cuda:0"}, {"cpu", 3, "cpu"}} {
		if got := strings.Join(deviceNames([]string{c.flag}, c.gpus), " "); got != c.want {
			t.Errorf("--device %s with %d GPUs gives %s, want %s", c.flag, c.gpus, got, c.want)
		}
	}
}
