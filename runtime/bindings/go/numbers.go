package gemcut

// #include <gemcut.h>
import "C"

import (
	"context"
	"sync"
)

func rowsOf(values []float32, width int) [][]float32 {
	rows := [][]float32{}
	for ; len(values) > 0; values = values[width:] {
		rows = append(rows, values[:width:width])
	}
	return rows
}

// Embed gives a vector for each text. promptName is one of the model's, such as "query", or "" for its default.
func (m *Model) Embed(ctx context.Context, texts []string, promptName string) ([][]float32, error) {
	if err := checkNoNul(promptName); err != nil {
		return nil, err
	}
	var memory arena
	defer memory.free()
	copies, sizes := make([]*C.char, len(texts)), make([]C.size_t, len(texts))
	for i, text := range texts {
		copies[i], sizes[i] = memory.text(text), C.size_t(len(text))
	}
	vectors := make([]float32, len(texts)*m.EmbeddingSize())
	err := m.handle.watched(ctx, func(watch *C.gemcut_watch) *C.gemcut_error {
		return C.gemcut_embed(m.pointer, (**C.char)(first(copies)), (*C.size_t)(first(sizes)), C.size_t(len(texts)),
			memory.textOrNil(promptName), (*C.float)(first(vectors)), C.size_t(len(vectors)), watch)
	})
	if err != nil {
		return nil, err
	}
	return rowsOf(vectors, m.EmbeddingSize()), nil
}

// Session is one sequence of tokens, with its own keys and values. Goroutines that share one take turns.
type Session struct {
	handle    *handle
	pointer   *C.gemcut_session
	vocabSize int
	turn      sync.Mutex
}

// NewSession starts an empty one.
func (m *Model) NewSession(ctx context.Context) (*Session, error) {
	var session *Session
	err := m.handle.watched(ctx, func(watch *C.gemcut_watch) *C.gemcut_error {
		var pointer *C.gemcut_session
		failure := C.gemcut_session_new(m.pointer, watch, &pointer)
		if failure == nil {
			free := func() { C.gemcut_session_free(pointer) }
			session = &Session{handle: newHandle(m.handle, free), pointer: pointer, vocabSize: m.VocabSize()}
		}
		return failure
	})
	return session, err
}

// Step appends tokens, and gives the logits after each of the last wanted. After an error, none is appended.
func (s *Session) Step(ctx context.Context, ids []int32, wanted int) ([][]float32, error) {
	if wanted < 0 || wanted > len(ids) {
		return nil, &Error{Invalid, "wanted is outside the tokens; give 0 to len(ids)"}
	}
	logits := make([]float32, wanted*s.vocabSize)
	if err := s.StepInto(ctx, ids, logits); err != nil {
		return nil, err
	}
	return rowsOf(logits, s.vocabSize), nil
}

// StepInto is Step for a loop that reuses its memory. logits holds VocabSize values for each token wanted.
func (s *Session) StepInto(ctx context.Context, ids []int32, logits []float32) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	return s.handle.watched(ctx, func(watch *C.gemcut_watch) *C.gemcut_error {
		return C.gemcut_session_step(s.pointer, (*C.int32_t)(first(ids)), C.size_t(len(ids)),
			C.size_t(len(logits)/s.vocabSize), (*C.float)(first(logits)), C.size_t(len(logits)), watch)
	})
}

// Rewind keeps only the first length tokens.
func (s *Session) Rewind(length uint) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	return s.handle.use(context.Background(), func() *C.gemcut_error {
		return C.gemcut_session_rewind(s.pointer, C.size_t(length))
	})
}

// Close is safe to repeat, and from any goroutine.
func (s *Session) Close() error {
	s.handle.close()
	return nil
}
