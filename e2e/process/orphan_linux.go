package process

import "syscall"

// endWithParent leaves no server behind when a test times out or is killed.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
