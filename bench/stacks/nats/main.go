// Stores messages in a JetStream stream and reads them back.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect() *nats.Conn {
	for {
		if connection, err := nats.Connect("127.0.0.1:" + os.Getenv("PORT")); err == nil {
			return connection
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func main() {
	count := 100 * must(strconv.Atoi(os.Getenv("SIZE")))
	streams := must(connect().JetStream(nats.MaxWait(time.Minute)))
	must(streams.AddStream(&nats.StreamConfig{Name: "orders"}))
	for i := 0; i < count; i++ {
		must(streams.Publish("orders", []byte(strconv.Itoa(i))))
	}
	reader := must(streams.SubscribeSync("orders"))
	total := 0
	for i := 0; i < count; i++ {
		message := must(reader.NextMsg(time.Minute))
		total += must(strconv.Atoi(string(message.Data)))
		must(0, message.Ack())
	}
	fmt.Println(count, total)
}
