// Goroutines, HTTP, a child process, a recovered fault, and a loop that only a signal can preempt.
package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"sort"
	"strconv"
	"sync"
	"sync/atomic"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func sortedSum(seed, count int) int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = (i*7919 + seed) % 10007
	}
	sort.Ints(numbers)
	return numbers[count/2] + double(seed)
}

func fetchSum(url string, requests int) (total int) {
	for i := 0; i < requests; i++ {
		response, err := http.Get(fmt.Sprintf("%s/%d", url, i))
		check(err)
		body, err := io.ReadAll(response.Body)
		check(err)
		check(response.Body.Close())
		number, err := strconv.Atoi(string(body))
		check(err)
		total += number
	}
	return total
}

func collectPastSpinner() {
	var stop atomic.Bool
	started := make(chan bool)
	go func() {
		started <- true
		for !stop.Load() {
			// Go cannot preempt inside an atomic load, so most of the time is spent here.
			for i := 0; i < 1000; i++ {
			}
		}
	}()
	<-started
	runtime.GC()
	stop.Store(true)
}

func dereference(pointer *int) (value int) {
	defer func() { fmt.Println(recover()) }()
	return *pointer
}

func main() {
	// First, since sweeping a larger heap would yield to the spinner for seconds on end.
	collectPastSpinner()
	size, err := strconv.Atoi(os.Getenv("SIZE"))
	check(err)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		seed, _ := strconv.Atoi(in.URL.Path[1:])
		fmt.Fprint(out, sortedSum(seed, 2000))
	}))
	defer server.Close()

	var clients sync.WaitGroup
	totals := make([]int, 4)
	for i := range totals {
		clients.Add(1)
		go func(total *int) {
			defer clients.Done()
			*total = fetchSum(server.URL, 5*size)
		}(&totals[i])
	}
	clients.Wait()
	fmt.Println(totals)

	dereference(nil)
	output, err := exec.Command("echo", "from a child").Output()
	fmt.Print(string(output), err, "\n")
}
