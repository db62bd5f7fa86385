package torch

// #cgo LDFLAGS: -ldl
// #define _GNU_SOURCE
// #include <dlfcn.h>
// static void set_blocktime(int milliseconds) {
//   void (*set)(int) = dlsym(RTLD_DEFAULT, "kmp_set_blocktime");
//   if (set) set(milliseconds);
// }
import "C"

// ShareCores makes the session's idle threads sleep at once, for a process that takes turns with this one.
// Under LLVM's and Intel's OpenMP they would spin for 200 ms after each operator. GNU's stop soon anyway.
func (s *Session) ShareCores() {
	s.checkThread("share cores")
	C.set_blocktime(0)
}
