package gemcut

/*
#cgo pkg-config: gemcut
#include <gemcut.h>
#include <stdlib.h>
*/
import "C"

import (
	"context"
	"errors"
	"sync"
	"unsafe"
)

func init() { C.gemcut_use_go_names() }

// Code says what kind of failure an Error is. Treat one that you do not know as Failed.
type Code int

// The codes of gemcut.h.
const (
	Invalid     Code = C.GEMCUT_INVALID
	WrongSize   Code = C.GEMCUT_WRONG_SIZE
	NotFound    Code = C.GEMCUT_NOT_FOUND
	NoMemory    Code = C.GEMCUT_NO_MEMORY
	Busy        Code = C.GEMCUT_BUSY
	Unavailable Code = C.GEMCUT_UNAVAILABLE
	Failed      Code = C.GEMCUT_FAILED
	NotFinite   Code = C.GEMCUT_NOT_FINITE
)

// Error is a failure of the library. Its message is a cause and a remedy.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return "gemcut: " + e.Message }

// ErrClosed comes from using what has been closed, or what was closed during the call.
var ErrClosed = errors.New("gemcut: it is closed; open another")

func errorOf(failure *C.gemcut_error) error {
	if failure == nil {
		return nil
	}
	defer C.gemcut_error_free(failure)
	return &Error{Code(C.gemcut_error_code(failure)), C.GoString(C.gemcut_error_message(failure))}
}

// arena holds C memory for the length of a call.
type arena []unsafe.Pointer

func (a *arena) text(text string) *C.char {
	copied := C.CString(text)
	*a = append(*a, unsafe.Pointer(copied))
	return copied
}

func (a *arena) textOrNil(text string) *C.char {
	if text == "" {
		return nil
	}
	return a.text(text)
}

func (a *arena) free() {
	for _, pointer := range *a {
		C.free(pointer)
	}
}

func first[T any](values []T) unsafe.Pointer {
	if len(values) == 0 {
		return nil
	}
	return unsafe.Pointer(&values[0])
}

// handle makes one of the library's safe to close at any time.
type handle struct {
	parent   *handle
	closed   chan struct{}
	once     sync.Once
	using    sync.RWMutex // Held for writing to free it.
	free     func()
	children sync.Map
}

// newHandle needs its parent, if it has one, to be in use.
func newHandle(parent *handle, free func()) *handle {
	h := &handle{parent: parent, closed: make(chan struct{}), free: free}
	if parent != nil {
		parent.children.Store(h, nil)
	}
	return h
}

func (h *handle) close() {
	h.once.Do(func() {
		close(h.closed)
		h.using.Lock()
		defer h.using.Unlock()
		h.children.Range(func(child, _ any) bool {
			child.(*handle).close()
			return true
		})
		h.free()
		if h.parent != nil {
			h.parent.children.Delete(h)
		}
	})
}

// endOf tells why work under this context is to stop, if it is. A nil handle is never closed.
func (h *handle) endOf(ctx context.Context) error {
	select {
	case <-h.closing():
		return ErrClosed
	default:
		return ctx.Err()
	}
}

func (h *handle) closing() <-chan struct{} {
	if h == nil {
		return nil
	}
	return h.closed
}

// use keeps the handle open during a call.
func (h *handle) use(ctx context.Context, call func() *C.gemcut_error) error {
	if h != nil {
		h.using.RLock()
		defer h.using.RUnlock()
	}
	if err := h.endOf(ctx); err != nil {
		return err
	}
	err := errorOf(call())
	if end := h.endOf(ctx); err != nil && end != nil {
		return end
	}
	return err
}

// cancelOnEnd cancels the watch when the context ends or the handle closes, until stop is called.
func (h *handle) cancelOnEnd(ctx context.Context, watch *C.gemcut_watch) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		select {
		case <-ctx.Done():
		case <-h.closing():
		case <-stopping:
			return
		}
		C.gemcut_watch_cancel(watch)
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// watched is use, for a call that can be cancelled.
func (h *handle) watched(ctx context.Context, call func(*C.gemcut_watch) *C.gemcut_error) error {
	var watch *C.gemcut_watch
	if err := errorOf(C.gemcut_watch_new(nil, nil, &watch)); err != nil {
		return err
	}
	defer C.gemcut_watch_free(watch)
	defer h.cancelOnEnd(ctx, watch)()
	return h.use(ctx, func() *C.gemcut_error { return call(watch) })
}
