package gemcut

// #include <gemcut.h>
import "C"

import (
	"fmt"
	"image"
	"image/draw"
	"math"
)

// Medium is an image or a sound, for a message. It refers to the caller's data, which Chat checks and copies.
type Medium struct {
	create func(name *C.char, made **C.gemcut_medium) *C.gemcut_error
}

// Image takes the bytes of a JPEG, PNG or WebP file.
func Image(file []byte) Medium {
	return Medium{func(name *C.char, made **C.gemcut_medium) *C.gemcut_error {
		return C.gemcut_image_from_file(first(file), C.size_t(len(file)), name, made)
	}}
}

// Audio takes the bytes of a WAV, FLAC, MP3 or Ogg file.
func Audio(file []byte) Medium {
	return Medium{func(name *C.char, made **C.gemcut_medium) *C.gemcut_error {
		return C.gemcut_audio_from_file(first(file), C.size_t(len(file)), name, made)
	}}
}

// Pixels takes a decoded image, and puts it over white.
func Pixels(picture image.Image) Medium {
	bounds := picture.Bounds()
	flat := image.NewRGBA(bounds)
	draw.Draw(flat, bounds, image.White, image.Point{}, draw.Src)
	draw.Draw(flat, bounds, picture, bounds.Min, draw.Over)
	rgb := make([]byte, 0, len(flat.Pix)/4*3)
	for at := 0; at < len(flat.Pix); at += 4 {
		rgb = append(rgb, flat.Pix[at:at+3]...)
	}
	return Medium{func(name *C.char, made **C.gemcut_medium) *C.gemcut_error {
		return C.gemcut_image_from_pixels((*C.uint8_t)(first(rgb)), C.size_t(len(rgb)), saturated(bounds.Dx()), saturated(bounds.Dy()), name, made)
	}}
}

// Samples takes interleaved samples from -1 to 1, at a rate in hertz.
func Samples(samples []float32, channels, rate int) Medium {
	return Medium{func(name *C.char, made **C.gemcut_medium) *C.gemcut_error {
		return C.gemcut_audio_from_samples((*C.float)(first(samples)), C.size_t(len(samples)), saturated(channels), saturated(rate), name, made)
	}}
}

// saturated keeps a value that the library would refuse from wrapping round to one that it takes.
func saturated(value int) C.int32_t {
	return C.int32_t(math.Max(math.MinInt32, math.Min(float64(value), math.MaxInt32)))
}

type attachments []C.gemcut_attachment

func (a *attachments) add(messages []Message, memory *arena) error {
	for i, message := range messages {
		for j, medium := range message.Media {
			name := fmt.Sprintf("messages[%d].Media[%d]", i, j)
			if medium.create == nil {
				return &Error{Invalid, name + " is empty; make it with Image, Audio, Pixels or Samples"}
			}
			var made *C.gemcut_medium
			if err := errorOf(medium.create(memory.text(name), &made)); err != nil {
				return err
			}
			*a = append(*a, C.gemcut_attachment{medium: made, message: C.size_t(i)})
		}
	}
	return nil
}

func (a *attachments) free() {
	for _, attachment := range *a {
		C.gemcut_medium_free(attachment.medium)
	}
}
