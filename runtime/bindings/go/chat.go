package gemcut

// #include <gemcut.h>
import "C"

import (
	"context"
	"encoding/json"
	"io"
	"sync"
)

// Message is one turn of a conversation.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	Thought    string     `json:"reasoning_content,omitempty"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"` // In a tool's result.
	Media      []Medium   `json:"-"`                      // They come before the content.
}

// ToolCall is one complete call to a tool. Its arguments are JSON.
type ToolCall struct{ ID, Name, Arguments string }

// MarshalJSON gives OpenAI's form.
func (c ToolCall) MarshalJSON() ([]byte, error) {
	return json.Marshal(Fields{"id": c.ID, "type": "function", "function": Fields{"name": c.Name, "arguments": c.Arguments}})
}

// Fields are those of the server's /v1/chat/completions, such as "temperature", "response_format" and "tools". Go sorts
// a map's keys, so give a schema as json.RawMessage to keep the order of its properties.
type Fields map[string]any

// Delta is a piece of a reply. What does not apply is empty.
type Delta struct {
	Choice       int // With the field "n", the pieces of the choices come mixed.
	Text         string
	Thought      string
	Call         *ToolCall
	Logprobs     json.RawMessage
	FinishReason string
}

// Usage counts tokens. CachedTokens are those of the prompt that came from the prefix cache.
type Usage struct{ PromptTokens, CachedTokens, ReplyTokens int }

// Reply is written whether or not it is read, until it ends or is closed, or its context ends.
type Reply struct {
	handle  *handle
	pointer *C.gemcut_reply
	ctx     context.Context
	turn    sync.Mutex
	message Message
	usage   *Usage
}

// Chat starts a reply, which must be closed unless it is read to its end. Give the whole conversation each time: only
// its new tokens are computed.
func (m *Model) Chat(ctx context.Context, messages []Message, fields Fields) (*Reply, error) {
	request := Fields{}
	for name, value := range fields {
		request[name] = value
	}
	request["messages"] = messages
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	var memory arena
	defer memory.free()
	var media attachments
	defer media.free()
	if err := media.add(messages, &memory); err != nil {
		return nil, err
	}
	var reply *Reply
	err = m.handle.use(ctx, func() *C.gemcut_error {
		var watch *C.gemcut_watch
		if failure := C.gemcut_watch_new(nil, nil, &watch); failure != nil {
			return failure
		}
		var pointer *C.gemcut_reply
		attached := (*C.gemcut_attachment)(first(media))
		if failure := C.gemcut_chat_with_media(m.pointer, nil, 0, attached, C.size_t(len(media)), memory.text(string(body)), watch, &pointer); failure != nil {
			C.gemcut_watch_free(watch)
			return failure
		}
		var stop func()
		own := newHandle(m.handle, func() {
			stop()
			C.gemcut_reply_free(pointer)
			C.gemcut_watch_free(watch)
		})
		stop = own.cancelOnEnd(ctx, watch)
		reply = &Reply{handle: own, pointer: pointer, ctx: ctx, message: Message{Role: "assistant"}}
		return nil
	})
	return reply, err
}

func deltaOf(raw *C.gemcut_delta) Delta {
	delta := Delta{
		Choice:       int(raw.choice),
		Text:         C.GoStringN(raw.text, C.int(raw.text_size)),
		Thought:      C.GoStringN(raw.thought, C.int(raw.thought_size)),
		FinishReason: C.GoString(raw.finish_reason),
	}
	if *raw.call_name != 0 {
		delta.Call = &ToolCall{C.GoString(raw.call_id), C.GoString(raw.call_name), C.GoString(raw.call_arguments)}
	}
	if *raw.logprobs != 0 {
		delta.Logprobs = json.RawMessage(C.GoString(raw.logprobs))
	}
	return delta
}

// Next waits for the next piece. After the last it gives io.EOF.
func (r *Reply) Next() (Delta, error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.usage != nil {
		return Delta{}, io.EOF
	}
	var delta Delta
	raw := C.gemcut_delta{struct_size: C.sizeof_gemcut_delta}
	err := r.handle.use(r.ctx, func() *C.gemcut_error {
		failure := C.gemcut_reply_next(r.pointer, &raw)
		if failure == nil {
			delta = deltaOf(&raw)
		}
		return failure
	})
	if err == nil && raw.is_last != 0 {
		r.usage, err = &Usage{int(raw.prompt_tokens), int(raw.cached_tokens), int(raw.reply_tokens)}, io.EOF
		r.handle.close()
	}
	if delta.Choice == 0 {
		r.message.Content += delta.Text
		r.message.Thought += delta.Thought
		if delta.Call != nil {
			r.message.ToolCalls = append(r.message.ToolCalls, *delta.Call)
		}
	}
	return delta, err
}

// Wait reads what is left, and gives the whole first choice as a message for the next turn.
func (r *Reply) Wait() (Message, Usage, error) {
	for {
		if _, err := r.Next(); err == io.EOF {
			return r.message, *r.usage, nil
		} else if err != nil {
			return Message{}, Usage{}, err
		}
	}
}

// Close cancels the reply. It is safe to repeat, and from any goroutine.
func (r *Reply) Close() error {
	r.handle.close()
	return nil
}
