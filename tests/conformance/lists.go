package main

import (
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

type test struct{ resource, file, name string }

func readRows(name string) (rows [][]string) {
	for line := range strings.Lines(string(must(os.ReadFile(name)))) {
		if !strings.HasPrefix(line, "#") {
			rows = append(rows, strings.Split(strings.TrimSpace(line), "\t"))
		}
	}
	return rows
}

func readReasons(name string) map[string]string {
	reasons := map[string]string{}
	for _, row := range readRows(name) {
		if len(row) != 2 {
			log.Fatalf("%s: %s has no reason", name, row[0])
		}
		reasons[row[0]] = row[1]
	}
	return reasons
}

// A file is in scope whole, so that no test can be left out without a reason.
func readScope(source string) (tests []test) {
	listed := map[string][]string{}
	for _, row := range readRows("scope.tsv") {
		tests = append(tests, test{row[0], row[1], row[2]})
		listed[row[1]] = append(listed[row[1]], row[2])
	}
	declaration := regexp.MustCompile(`(?m)^func (Test\w+)`)
	for file, names := range listed {
		for _, found := range declaration.FindAllStringSubmatch(string(must(os.ReadFile(filepath.Join(source, file)))), -1) {
			if !slices.Contains(names, found[1]) {
				log.Fatalf("scope.tsv lacks %s of %s", found[1], file)
			}
		}
	}
	return tests
}
