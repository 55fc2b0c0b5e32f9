package gemcut_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gemcut"
)

func mediaFile(name string) []byte { return must(os.ReadFile(filepath.Join(expected.Media, name))) }

func TestFilesAndRawDataGiveTheCommandLinesReply(t *testing.T) {
	model := open(t, expected.Seer)
	equal(t, model.TakesImages() && model.TakesAudio(), true)
	picture, sound := mediaFile("wide.png"), mediaFile("mono.wav")
	var samples []float32
	for at := bytes.Index(sound, []byte("data")) + 8; at < len(sound); at += 2 {
		samples = append(samples, float32(int16(binary.LittleEndian.Uint16(sound[at:])))/32768)
	}
	for _, media := range [][]gemcut.Medium{
		{gemcut.Image(picture), gemcut.Audio(sound)},
		{gemcut.Pixels(must(png.Decode(bytes.NewReader(picture)))), gemcut.Samples(samples, 1, 16000)},
	} {
		messages := []gemcut.Message{{Role: "user", Content: "Hi", Media: media}}
		answer, first, err := must(model.Chat(ctx, messages, gemcut.Fields{"seed": 3, "max_tokens": 30})).Wait()
		equal(t, err, nil)
		equal(t, strings.TrimSuffix(answer.Content, "\n"), expected.Seen)
		_, further, err := must(model.Chat(ctx, append(messages, gemcut.Message{Role: "assistant", Content: "A picture"}, hello[0]), gemcut.Fields{"max_tokens": 1})).Wait()
		equal(t, err, nil)
		equal(t, further.CachedTokens >= first.PromptTokens, true)
	}
}

func TestABadMediumIsNamed(t *testing.T) {
	model := open(t, expected.Seer)
	for _, bad := range []gemcut.Medium{{}, gemcut.Image(nil), gemcut.Audio([]byte("no")), gemcut.Samples([]float32{0}, 1, 1<<32+16000)} {
		_, err := model.Chat(ctx, []gemcut.Message{{Role: "user", Media: []gemcut.Medium{gemcut.Image(mediaFile("wide.png")), bad}}}, nil)
		var failure *gemcut.Error
		equal(t, errors.As(err, &failure) && strings.HasPrefix(failure.Message, "messages[0].Media[1]"), true)
	}
}
