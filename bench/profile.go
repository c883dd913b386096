package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

// profileSeconds outlasts most measurements. What is left of it is idle, and adds no samples.
const profileSeconds = 5

// profile starts to profile a Caddy, if that was asked for, and returns what
// waits for the files. Each round replaces those of the last.
func (s *server) profile() (save func() error) {
	if s.lab.profiles == "" || s.admin == "" {
		return func() error { return nil }
	}
	cpu := make(chan error, 1)
	go func() { cpu <- s.saveProfile(fmt.Sprint("profile?seconds=", profileSeconds), "cpu") }()
	// A heap profile has both what was allocated since the start and what is in use.
	return func() error { return errors.Join(<-cpu, s.saveProfile("allocs?gc=1", "allocs")) }
}

func (s *server) saveProfile(query, kind string) error {
	response, err := http.Get("http://" + s.admin + "/debug/pprof/" + query)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	profile, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(fmt.Errorf("fetching the %s profile: %s", kind, response.Status), err)
	}
	if err := os.MkdirAll(s.lab.profiles, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.lab.profiles, s.lab.label+"."+kind+".prof"), profile, 0o644)
}
