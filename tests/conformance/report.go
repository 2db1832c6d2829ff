package main

import (
	"fmt"
	"slices"
	"strings"
)

type tally struct {
	resource                                 string
	passed, cases, whole, functions, leftOut int
}

func (t *tally) add(name string, cases result, excluded map[string]string) {
	for path := range excluded {
		if path == name || strings.HasPrefix(path, name+"/") {
			t.leftOut++
		}
	}
	if len(cases) == 0 {
		return
	}
	passed := len(slices.DeleteFunc(slices.Clone(cases), func(one outcome) bool { return one.verdict != "pass" }))
	t.passed, t.cases, t.functions = t.passed+passed, t.cases+len(cases), t.functions+1
	if passed == len(cases) {
		t.whole++
	}
}

// In Markdown, for docs/api.md.
func printTable(tests []test, results []result, excluded map[string]string) {
	var rows []tally
	all := tally{resource: "**All**"}
	for index, test := range tests {
		if len(rows) == 0 || rows[len(rows)-1].resource != test.resource {
			rows = append(rows, tally{resource: test.resource})
		}
		rows[len(rows)-1].add(test.name, results[index], excluded)
		all.add(test.name, results[index], excluded)
	}
	fmt.Println("| Resource | Cases that pass | Test functions with every case passing | Exclusions |\n|---|---|---|---|")
	for _, row := range append(rows, all) {
		fmt.Printf("| %s | %d of %d | %d of %d | %d |\n", row.resource, row.passed, row.cases, row.whole, row.functions, row.leftOut)
	}
}

func regressions(results []result, failing map[string]string) (broken []outcome) {
	for _, one := range slices.Concat(results...) {
		if one.verdict != "pass" && failing[one.name] == "" {
			broken = append(broken, one)
		}
	}
	return broken
}
