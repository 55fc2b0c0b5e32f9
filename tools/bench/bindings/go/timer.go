// The Go side of bindings.py, which describes what it reads and prints.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"gemcut"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	ctx, tokens, fields := context.Background(), must(strconv.Atoi(os.Args[2])), gemcut.Fields{}
	check(json.Unmarshal([]byte(os.Args[3]), &fields))
	model := must(gemcut.Open(ctx, os.Args[1], gemcut.Options{NoSpeculation: true}))
	defer model.Close()
	session, logits := must(model.NewSession(ctx)), make([]float32, model.VocabSize())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		start := time.Now()
		if lines.Text() == "chat" {
			_, _, err := must(model.Chat(ctx, []gemcut.Message{{Role: "user", Content: "Hi"}}, fields)).Wait()
			check(err)
		} else {
			check(session.Rewind(0))
			for id := 0; id < tokens; id++ {
				check(session.StepInto(ctx, []int32{int32(id)}, logits))
			}
		}
		fmt.Println(time.Since(start).Seconds())
	}
}
