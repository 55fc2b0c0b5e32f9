"""Images and audio from Python."""

import copy
import io
import wave

import numpy as np
import PIL.Image
import pytest
from media_requests import IMAGES, MEDIA, SOUNDS, TOWERS, case_of, check_first_token, user

import gemcut as package
from gemcut import Audio, Image


@pytest.fixture(scope="module")
def model(compiled):
    with package.load(compiled(TOWERS / "gemma4_e2b")) as opened:
        yield opened


def png_of(pixels):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def first_token(model, messages):
    reply = model.chat(messages, max_tokens=1, temperature=0, logprobs=True, top_logprobs=20)
    (token,) = (token for piece in reply for token in piece.logprobs)
    return reply.usage.prompt_tokens, [likely["logprob"] for likely in token["top_logprobs"]]


def test_files_among_texts_give_transformers_logprobs(model):
    parts = case_of("gemma4_e2b", "image_and_audio")["parts"]
    content = [
        Image(MEDIA / item)
        if item.endswith(IMAGES)
        else Audio((MEDIA / item).read_bytes())
        if item.endswith(SOUNDS)
        else item
        for item in parts
    ]
    check_first_token("gemma4_e2b", "image_and_audio", *first_token(model, content))
    assert first_token(model, [user(*parts)]) == first_token(model, content)


def test_raw_pixels_and_samples_are_as_their_files(model):
    pixels = np.random.default_rng(0).integers(0, 256, (50, 30, 3), np.uint8).transpose(1, 0, 2)
    assert first_token(model, Image(pixels)) == first_token(model, Image(png_of(pixels)))
    with wave.open(str(MEDIA / "mono.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    expected = first_token(model, Audio(MEDIA / "mono.wav"))
    for form in (samples, samples / 32768, np.stack([samples, samples], axis=1)):
        assert first_token(model, Audio(form, rate=16000)) == expected
    assert first_token(model, Audio(samples, rate=16e3)) == expected
    assert first_token(model, Audio(io.BytesIO((MEDIA / "mono.wav").read_bytes()))) == expected


def test_a_pillow_image_is_turned_as_its_file_is(model, fixtures):
    path = fixtures / "codecs/images/exif-6.jpg"
    with PIL.Image.open(path) as opened:
        assert first_token(model, Image(opened)) == first_token(model, Image(path))
        assert first_token(model, Image(np.asarray(opened))) != first_token(model, Image(path))


def test_a_further_turn_is_cached(model):
    messages = [{"role": "user", "content": [Image(MEDIA / "flipped.png"), "What?"]}]
    first = model.chat(messages, max_tokens=2).usage
    messages += [{"role": "assistant", "content": "A picture"}, {"role": "user", "content": "And?"}]
    further = model.chat(copy.deepcopy(messages), max_tokens=1)
    assert further.usage.cached_tokens >= first.prompt_tokens > 60


def test_what_is_wrong_is_refused(model, talker):
    with pytest.raises(package.Error, match=r"mono\.wav.*; "):
        Image(MEDIA / "mono.wav")
    for make, named in [
        (lambda: Image(np.zeros((4, 4, 3))), "uint8"),
        (lambda: Image(np.zeros((3, 4, 4), np.uint8)), "height, width, 3"),
        (lambda: Audio(np.zeros(9)), "rate=16000"),
        (lambda: Audio(np.zeros(9), rate=44.1), "whole hertz"),
        (lambda: Audio(np.zeros((2, 900)), rate=16000), "transpose"),
        (lambda: Audio(np.zeros(9, np.int32), rate=16000), "floats or int16"),
    ]:
        with pytest.raises(ValueError, match=named):
            make()
    with package.load(talker) as blind:
        assert model.takes_images and model.takes_audio and not (blind.takes_images or blind.takes_audio)
        with pytest.raises(package.Error, match="takes no images"):
            blind.chat([Image(MEDIA / "wide.png"), "Hi"])
