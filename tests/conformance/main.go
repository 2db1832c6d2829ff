// Runs go-tfe's own integration tests against the Terrace at TFE_ADDRESS, and judges them by the lists in this directory.
package main

import (
	"fmt"
	"log"
	"os"
	"sync"
)

// The tests spend most of their time asleep between polls.
const atOnce = 12

// It renames the one user, whom other tests add to teams by name.
const alone = "TestUsersUpdate"

func main() {
	log.SetFlags(0)
	scratch := os.Args[1]
	suite := buildSuite(scratch)
	tests := readScope(suite.source)
	excluded, failing := readReasons("excluded.tsv"), readReasons("failing.tsv")
	address := startProxy(os.Getenv("TFE_ADDRESS"))
	check(os.Setenv("TFC_RUN_TASK_URL", startReceiver()))

	results, turns := make([]result, len(tests)), make(chan struct{}, atOnce)
	var running sync.WaitGroup
	for index, test := range tests {
		if excluded[test.name] == "" {
			if test.name == alone {
				running.Wait()
				results[index] = suite.run(test.name, address, excluded)
				continue
			}
			running.Go(func() {
				turns <- struct{}{}
				results[index] = suite.run(test.name, address, excluded)
				<-turns
			})
		}
	}
	running.Wait()

	printTable(tests, results, excluded)
	if broken := regressions(results, failing); len(broken) > 0 {
		for _, one := range broken {
			fmt.Fprintf(os.Stderr, "--- %s: %s\n%s\n", one.name, one.verdict, one.output)
		}
		log.Fatalf("%d cases did not pass and are not in failing.tsv", len(broken))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
