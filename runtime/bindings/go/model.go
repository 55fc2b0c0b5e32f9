// Package gemcut runs language models that `gemcut compile` made, through libgemcut.
package gemcut

/*
#include <gemcut.h>
#include <stdlib.h>
extern void gemcutLog(void* user, char* message);
*/
import "C"

import (
	"context"
	"errors"
	"runtime/cgo"
	"strings"
	"unsafe"
)

// Options are those of gemcut.h. Zero gives each its default.
type Options struct {
	Device        string // "cpu", "vulkan", "vulkan:N", "metal" or a list.
	ChatTemplate  string // Jinja source, in place of the model's.
	ContextSize   int64
	KVMemory      int64 // Bytes for the keys and values of all chats.
	Threads       int32
	Parallel      int32 // Replies written at once.
	NoSpeculation bool
	SessionsOnly  bool                 // Loads nothing for chats or embeddings.
	Log           func(message string) // Told of a choice that the caller did not make.
}

func flag(isSet bool) C.int32_t {
	if isSet {
		return 1
	}
	return 0
}

func (o Options) inC(memory *arena) C.gemcut_options {
	return C.gemcut_options{
		struct_size:    C.sizeof_gemcut_options,
		device:         memory.textOrNil(o.Device),
		chat_template:  memory.textOrNil(o.ChatTemplate),
		context_size:   C.int64_t(o.ContextSize),
		kv_memory:      C.int64_t(o.KVMemory),
		threads:        C.int32_t(o.Threads),
		parallel:       C.int32_t(o.Parallel),
		no_speculation: flag(o.NoSpeculation),
		sessions_only:  flag(o.SessionsOnly),
	}
}

func checkNoNul(texts ...string) error {
	if strings.Contains(strings.Join(texts, ""), "\x00") {
		return &Error{Invalid, "a path, a name or an option has a NUL character; remove it"}
	}
	return nil
}

//export gemcutLog
func gemcutLog(user unsafe.Pointer, message *C.char) {
	if log := (*cgo.Handle)(user).Value().(func(string)); log != nil {
		log(C.GoString(message))
	}
}

// Memory is in bytes, with one full context of ContextSize tokens.
type Memory struct{ ContextSize, Weights, KVCache, Scratch int64 }

// Estimate loads nothing.
func Estimate(path string, options Options) (Memory, error) {
	if err := checkNoNul(path, options.Device); err != nil {
		return Memory{}, err
	}
	var memory arena
	defer memory.free()
	given, needed := options.inC(&memory), C.gemcut_memory{struct_size: C.sizeof_gemcut_memory}
	err := errorOf(C.gemcut_estimate(memory.text(path), &given, &needed))
	return Memory{int64(needed.context_size), int64(needed.weights), int64(needed.kv_cache), int64(needed.scratch)}, err
}

// Model is safe for use by many goroutines.
type Model struct {
	handle  *handle
	pointer *C.gemcut_model
	info    C.gemcut_info
}

// Open loads an artifact, which holds machine code: trust it as you would a library.
func Open(ctx context.Context, path string, options Options) (*Model, error) {
	if err := checkNoNul(path, options.Device, options.ChatTemplate); err != nil {
		return nil, err
	}
	var memory arena
	defer memory.free()
	log, user := cgo.NewHandle(options.Log), arena{C.malloc(C.sizeof_uintptr_t)}
	freeLog := func() {
		log.Delete()
		user.free()
	}
	*(*cgo.Handle)(user[0]) = log
	given := options.inC(&memory)
	given.log, given.user = C.gemcut_log_callback(C.gemcutLog), user[0]
	var pointer *C.gemcut_model
	err := (*handle)(nil).watched(ctx, func(watch *C.gemcut_watch) *C.gemcut_error {
		return C.gemcut_open(memory.text(path), &given, watch, &pointer)
	})
	if err != nil {
		freeLog()
		return nil, err
	}
	info := C.gemcut_info{struct_size: C.sizeof_gemcut_info}
	err = errorOf(C.gemcut_describe(pointer, &info))
	opened := newHandle(nil, func() {
		C.gemcut_close(pointer)
		freeLog()
	})
	if err != nil {
		opened.close()
		return nil, err
	}
	return &Model{opened, pointer, info}, nil
}

// Close cancels the model's calls, and closes its sessions and replies. It is safe to repeat, and from any goroutine.
func (m *Model) Close() error {
	m.handle.close()
	return nil
}

// VocabSize is the length of a row of logits.
func (m *Model) VocabSize() int { return int(m.info.vocab_size) }

// ContextSize is the most tokens in a chat, a session or a text.
func (m *Model) ContextSize() int { return int(m.info.context_size) }

// EmbeddingSize is 0, unless the model is an encoder.
func (m *Model) EmbeddingSize() int { return int(m.info.embedding_size) }

// TakesImages tells whether a message may have images.
func (m *Model) TakesImages() bool { return m.info.takes_images != 0 }

// TakesAudio tells whether a message may have sounds.
func (m *Model) TakesAudio() bool { return m.info.takes_audio != 0 }

// TokenizeFlags may be joined with |.
type TokenizeFlags uint32

const (
	// AddSpecial adds what the model expects around a text, such as BOS.
	AddSpecial TokenizeFlags = C.GEMCUT_ADD_SPECIAL
	// ParseSpecial reads the names of control tokens as those tokens.
	ParseSpecial TokenizeFlags = C.GEMCUT_PARSE_SPECIAL
)

// filled calls a function that fills a buffer, and again if that was too small.
func filled[T any](m *Model, guess int, fill func(unsafe.Pointer, C.size_t, *C.size_t) *C.gemcut_error) ([]T, error) {
	values, count := make([]T, guess), C.size_t(0)
	err := m.handle.use(context.Background(), func() *C.gemcut_error { return fill(first(values), C.size_t(guess), &count) })
	var failure *Error
	if errors.As(err, &failure) && failure.Code == WrongSize {
		return filled[T](m, int(count), fill)
	}
	if err != nil {
		return nil, err
	}
	return values[:count], nil
}

// Tokenize gives the ids of a text.
func (m *Model) Tokenize(text string, flags TokenizeFlags) ([]int32, error) {
	bytes := (*C.char)(first([]byte(text)))
	return filled[int32](m, len(text)+4, func(to unsafe.Pointer, capacity C.size_t, count *C.size_t) *C.gemcut_error {
		return C.gemcut_tokenize(m.pointer, bytes, C.size_t(len(text)), C.uint32_t(flags), (*C.int32_t)(to), capacity, count)
	})
}

// Detokenize gives the text of some ids.
func (m *Model) Detokenize(ids []int32) (string, error) {
	text, err := filled[byte](m, 8*len(ids), func(to unsafe.Pointer, capacity C.size_t, size *C.size_t) *C.gemcut_error {
		return C.gemcut_detokenize(m.pointer, (*C.int32_t)(first(ids)), C.size_t(len(ids)), (*C.char)(to), capacity, size)
	})
	return string(text), err
}
