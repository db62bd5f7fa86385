package cli

import (
	"os"
	"strings"
)

// launcher is the script that started this program, if it is the package's. See packaging/launcher.
var launcher = os.Getenv("ADVGAP_LAUNCHER")

// executable returns the path by which workers and Slurm's jobs start advgap.
func executable() (string, error) {
	if launcher != "" {
		return launcher, nil
	}
	return os.Executable()
}

// hideLibtorch takes the launcher's additions out of the environment. libtorch's folder
// may hold copies of the system's libraries, which would break children such as sbatch.
func hideLibtorch() {
	if launcher == "" {
		return
	}
	_, own, _ := strings.Cut(os.Getenv("LD_LIBRARY_PATH"), ":")
	_ = os.Setenv("LD_LIBRARY_PATH", own)
	_ = os.Unsetenv("ADVGAP_LAUNCHER")
}
