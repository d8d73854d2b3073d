// Orders sends to a queue and receives from it, with an acknowledgement in each direction.
//
// A message stays with the broker until the receiver accepts it, so a crash loses nothing.
// One that can never be handled is rejected, and goes to the dead-letter queue.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/Azure/go-amqp"
)

const usage = `usage: orders send URL QUEUE ID JSON
       orders receive URL QUEUE`

type order struct {
	Item     string `json:"item"`
	Quantity int    `json:"quantity"`
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	sending := len(args) == 5 && args[0] == "send"
	receiving := len(args) == 3 && args[0] == "receive"
	if !sending && !receiving {
		return errors.New(usage)
	}
	conn, err := amqp.Dial(ctx, args[1], nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	if sending {
		return send(ctx, session, args[2], args[3], []byte(args[4]))
	}
	return receive(ctx, session, args[2])
}

// send returns once the broker has the message on disk.
func send(ctx context.Context, session *amqp.Session, queue, id string, body []byte) error {
	sender, err := session.NewSender(ctx, queue, nil)
	if err != nil {
		return err
	}
	message := amqp.NewMessage(body)
	// An AMQP message is not persistent unless it says so.
	message.Header = &amqp.MessageHeader{Durable: true, Priority: 4}
	// The broker drops a repeated id, so it is safe to send again after an error.
	message.ApplicationProperties = map[string]any{"BATON_DEDUP_ID": id}
	return sender.Send(ctx, message, nil)
}

// receive handles messages until the context is cancelled.
func receive(ctx context.Context, session *amqp.Session, queue string) error {
	receiver, err := session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{Credit: 10})
	if err != nil {
		return err
	}
	// Work that was done is acknowledged even after an interrupt.
	finishing := context.WithoutCancel(ctx)
	for {
		message, err := receiver.Receive(ctx, nil)
		if errors.Is(err, context.Canceled) {
			return receiver.Close(finishing)
		}
		if err != nil {
			return err
		}
		if failure := handle(message.GetData()); failure != nil {
			reason := &amqp.Error{Condition: amqp.ErrCondDecodeError, Description: failure.Error()}
			err = receiver.RejectMessage(finishing, message, reason)
		} else {
			err = receiver.AcceptMessage(finishing, message)
		}
		if err != nil {
			return err
		}
	}
}

// handle is where your work goes.
func handle(body []byte) error {
	var received order
	if err := json.Unmarshal(body, &received); err != nil {
		return err
	}
	fmt.Printf("shipping %d x %s\n", received.Quantity, received.Item)
	return nil
}
