"""A child of multiprocessing, whose parent has a model open."""

import gc
import multiprocessing

import pytest

import gemcut as package

inherited = {}


def answer(model):
    return model.chat("Hi", seed=1, max_tokens=5).text


def in_child(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, arguments).get(60)


@pytest.fixture
def expected(talker):
    inherited["model"] = package.load(talker, threads=2)
    inherited.update(session=inherited["model"].session(), reply=inherited["model"].chat("Hi", max_tokens=5))
    before = answer(inherited["model"])
    yield before
    assert answer(inherited["model"]) == before and inherited["reply"].usage.reply_tokens == 5
    inherited.clear()


def drop():
    inherited.clear()
    gc.collect()
    return len(inherited)


def replace(talker):
    model = package.load(talker, threads=2)
    drop()
    return answer(model)


def use():
    for call in (lambda: answer(inherited["model"]), inherited["model"].session, lambda: next(inherited["reply"])):
        with pytest.raises(ValueError, match="before a fork; "):
            call()
    try:
        package.library.gemcut_session_rewind(inherited["session"]._pointer, 0)
    except package.Error as error:
        return str(error)


def test_it_may_drop_the_parents(expected):
    assert in_child(drop) == 0


def test_it_may_load_its_own(expected, talker):
    assert in_child(replace, talker) == expected


def test_using_the_parents_is_an_error_even_if_a_lock_was_held(expected):
    with inherited["reply"]._turn:
        assert "before a fork; " in in_child(use)
