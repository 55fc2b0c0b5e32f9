package gemcut_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"gemcut"
)

// From test_go.py.
var expected struct {
	Talker, Encoder, Reply string
	Seer, Media, Seen      string
	Logits, Vectors        [][]float32
}

var (
	ctx     = context.Background()
	hello   = []gemcut.Message{{Role: "user", Content: "Héllo"}}
	endless = gemcut.Fields{"n": 128, "max_tokens": -1}
)

func TestMain(m *testing.M) {
	if err := json.Unmarshal([]byte(os.Getenv("EXPECTED")), &expected); err != nil {
		panic("run these tests through test_go.py")
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t *testing.T, got, wanted any) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("got %v, wanted %v", got, wanted)
	}
}

func open(t *testing.T, path string) *gemcut.Model {
	model := must(gemcut.Open(ctx, path, gemcut.Options{}))
	t.Cleanup(func() { model.Close() })
	return model
}

func TestRepliesAreTheCommandLinesFromManyGoroutines(t *testing.T) {
	model := open(t, expected.Talker)
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			reply, text := must(model.Chat(ctx, hello, gemcut.Fields{"seed": 3, "max_tokens": 30})), ""
			for delta, err := reply.Next(); err != io.EOF; delta, err = reply.Next() {
				text += must(delta, err).Text
			}
			message, usage, err := reply.Wait()
			equal(t, []any{text, message.Content, usage.ReplyTokens, err}, []any{expected.Reply, expected.Reply, 30, nil})
		}()
	}
	group.Wait()
}

func TestAToolsCallGoesBackIntoTheConversation(t *testing.T) {
	model := open(t, expected.Talker)
	tools := json.RawMessage(`[{"type": "function", "function": {"name": "f"}}]`)
	fields := gemcut.Fields{"tools": tools, "tool_choice": "required", "parallel_tool_calls": false}
	message, _, _ := must(model.Chat(ctx, hello, fields)).Wait()
	call := message.ToolCalls[0]
	equal(t, []string{call.Name, call.Arguments}, []string{"f", "{}"})
	turns := []gemcut.Message{hello[0], message, {Role: "tool", Content: "1", ToolCallID: call.ID}}
	_, usage, err := must(model.Chat(ctx, turns, gemcut.Fields{"max_tokens": 1})).Wait()
	equal(t, []any{usage.CachedTokens > 0, err}, []any{true, nil})
}

func TestNumbersAreTheCommandLines(t *testing.T) {
	model := open(t, expected.Talker)
	session := must(model.NewSession(ctx))
	equal(t, must(session.Step(ctx, []int32{5, 6, 7}, 3)), expected.Logits)
	equal(t, session.Rewind(1), nil)
	equal(t, must(session.Step(ctx, []int32{6}, 1)), expected.Logits[1:2])
	row := make([]float32, model.VocabSize())
	var refusal *gemcut.Error
	equal(t, errors.As(session.StepInto(ctx, []int32{7}, row[1:]), &refusal), true)
	equal(t, session.StepInto(ctx, []int32{7}, row), nil)
	equal(t, row, expected.Logits[2])
	equal(t, must(open(t, expected.Encoder).Embed(ctx, []string{"café", ""}, "")), expected.Vectors)
	equal(t, must(model.Detokenize(must(model.Tokenize("a é", 0)))), "a é")
	equal(t, must(model.Tokenize("", gemcut.AddSpecial)), []int32{1})
	equal(t, must(gemcut.Estimate(expected.Talker, gemcut.Options{ContextSize: 99})).ContextSize, int64(99))
}

func TestAContextCancelsAReplyAndAStep(t *testing.T) {
	model := open(t, expected.Talker)
	brief, cancel := context.WithCancel(ctx)
	reply := must(model.Chat(brief, hello, endless))
	must(reply.Next())
	go cancel()
	_, _, err := reply.Wait()
	equal(t, err, context.Canceled)

	session := must(model.NewSession(ctx))
	brief, cancel = context.WithCancel(ctx)
	go cancel()
	_, err = session.Step(brief, make([]int32, 32000), 1)
	equal(t, err, context.Canceled)
	equal(t, must(session.Step(ctx, []int32{5, 6, 7}, 3)), expected.Logits)
}

func TestCloseMayBeRepeatedWhileOthersWork(t *testing.T) {
	model := open(t, expected.Talker)
	reply, session := must(model.Chat(ctx, hello, endless)), must(model.NewSession(ctx))
	for _, closer := range []io.Closer{model, model, reply, model} {
		go closer.Close()
	}
	_, _, err := reply.Wait()
	equal(t, err, gemcut.ErrClosed)
	model.Close()
	_, stepping := session.Step(ctx, []int32{5}, 1)
	_, chatting := model.Chat(ctx, hello, nil)
	equal(t, []error{stepping, chatting, session.Close()}, []error{gemcut.ErrClosed, gemcut.ErrClosed, nil})
}

func TestAnErrorHasACodeAndAMessage(t *testing.T) {
	var failure *gemcut.Error
	_, err := gemcut.Open(ctx, "none.gemcut", gemcut.Options{})
	equal(t, errors.As(err, &failure) && failure.Code == gemcut.NotFound, true)
	_, err = open(t, expected.Talker).Chat(ctx, hello, gemcut.Fields{"top_p": 7})
	equal(t, errors.As(err, &failure) && failure.Code == gemcut.Invalid && strings.Contains(err.Error(), "top_p"), true)
}

func TestAnErrorNamesTheFieldOfTheOptions(t *testing.T) {
	_, err := gemcut.Open(ctx, expected.Talker, gemcut.Options{KVMemory: 1024})
	equal(t, strings.HasSuffix(err.Error(), "`KVMemory` is 1.0 kB; raise it, or lower `ContextSize`"), true)
}

func TestANoticeGoesToTheLog(t *testing.T) {
	var notices []string
	options := gemcut.Options{KVMemory: 5 << 20, Log: func(text string) { notices = append(notices, text) }}
	model := must(gemcut.Open(ctx, expected.Talker, options))
	defer model.Close()
	equal(t, len(notices) == 1 && strings.Contains(notices[0], "the context is") && model.ContextSize() < 32768, true)
}
