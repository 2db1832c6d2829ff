package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const module = "github.com/hashicorp/go-tfe"

type suite struct{ source, directory string }

// A test or a subtest. One that never reports, as after a panic, has failed.
type outcome struct{ name, verdict, output string }

// The cases of one test function: its innermost subtests, and any parent that failed by itself.
type result []outcome

func goTool(arguments ...string) string {
	command := exec.Command("go", arguments...)
	command.Stderr = os.Stderr
	return strings.TrimSpace(string(must(command.Output())))
}

// The tests write beside their fixtures, which are read-only in the module cache.
func buildSuite(directory string) suite {
	goTool("test", "-c", "-vet=off", "-o", filepath.Join(directory, "go-tfe.test"), module)
	source := goTool("list", "-m", "-f", "{{.Dir}}", module)
	check(os.CopyFS(filepath.Join(directory, "test-fixtures"), os.DirFS(filepath.Join(source, "test-fixtures"))))
	return suite{source, directory}
}

// Some tests run only against HCP Terraform, and others only against Terraform Enterprise. Terrace stands in for both.
func (s suite) run(name, address string, excluded map[string]string) result {
	cases := s.runAs("ENABLE_TFE=0", name, address, excluded)
	if len(cases) == 1 && strings.Contains(cases[0].output, "Set ENABLE_TFE=1") {
		return s.runAs("ENABLE_TFE=1", name, address, excluded)
	}
	return cases
}

// Each test has a process of its own, so that a panic takes no other with it.
func (s suite) runAs(edition, name, address string, excluded map[string]string) result {
	skipped := []string{"^$"}
	for path := range excluded {
		skipped = append(skipped, "^"+strings.ReplaceAll(regexp.QuoteMeta(path), "/", "$/^")+"$")
	}
	command := exec.Command("go", "tool", "test2json", filepath.Join(s.directory, "go-tfe.test"), "-test.v=test2json",
		"-test.timeout=5m", "-test.run=^"+name+"$", "-test.skip="+strings.Join(skipped, "|"))
	command.Dir = s.directory
	command.Env = append(os.Environ(), edition, "ENABLE_BETA=1", "TFE_ADDRESS="+address, "TFE_ADMIN_PROVISION_LICENSES_TOKEN=unused")
	// A failure shows in the events.
	events, _ := command.Output()
	return casesOf(readOutcomes(name, events))
}

func readOutcomes(name string, events []byte) []outcome {
	all := []outcome{{name: name, verdict: "fail"}}
	for line := range bytes.Lines(events) {
		var event struct{ Action, Test, Output string }
		check(json.Unmarshal(line, &event))
		if event.Test == "" {
			continue
		}
		index := slices.IndexFunc(all, func(one outcome) bool { return one.name == event.Test })
		if index < 0 {
			index, all = len(all), append(all, outcome{name: event.Test, verdict: "fail"})
		}
		all[index].output += event.Output
		if slices.Contains([]string{"pass", "fail", "skip"}, event.Action) {
			all[index].verdict = event.Action
		}
	}
	return all
}

func casesOf(all []outcome) (cases result) {
	for _, one := range all {
		isChild := func(other outcome) bool { return strings.HasPrefix(other.name, one.name+"/") }
		isFailedChild := func(other outcome) bool { return isChild(other) && other.verdict == "fail" }
		complains := strings.Contains(one.output, "Error Trace:")
		failedAlone := one.verdict == "fail" && (complains || !slices.ContainsFunc(all, isFailedChild))
		if failedAlone || !slices.ContainsFunc(all, isChild) {
			cases = append(cases, one)
		}
	}
	return cases
}
