import base64
import io
import socket

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tiktoken_ext import openai_public

from analyzer.transcripts import tokens
from analyzer.transcripts.images import image_tokens


def test_counts_as_cl100k_base_with_no_network(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    tokens._encoding.cache_clear()
    assert tokens._encoding().encode_ordinary("hello world") == [15339, 1917]
    assert tokens.count_tokens("<|endoftext|>") == 7


def test_a_long_text_is_scaled_up_from_slices():
    assert tokens.count_tokens(" add" * 500_000) == pytest.approx(500_000, rel=0.01)


def test_an_image_costs_its_patches_up_to_the_models_limit():
    def png(width, height):
        content = io.BytesIO()
        Image.new("1", (width, height)).save(content, "PNG")
        return base64.b64encode(content.getvalue()).decode()

    assert image_tokens(png(280, 281), "claude-opus-5") == 10 * 11
    assert image_tokens(png(3_000, 3_000), "claude-sonnet-4-5") == 1_568
    assert image_tokens("not an image", "claude-opus-5") == 2_000


def test_a_weight_is_sampled_from_the_whole_text():
    text = " add" * 5_000 + " 1234567" * 2_500
    assert tokens.count_tokens(text) == pytest.approx(15_000, rel=0.01)
    assert tokens.weigh_tokens(text) == pytest.approx(15_000, rel=0.02)


def test_the_quicker_pattern_gives_the_tokens_of_tiktokens_own(monkeypatch):
    ours = tokens._encoding()
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: ours._mergeable_ranks)
    theirs = tiktoken.Encoding(**openai_public.cl100k_base())

    @given(st.text(" \n\r\t'aSlre1\xe9\u4f1a!{\xa0", max_size=30))
    def same(text):
        assert ours.encode_ordinary(text) == theirs.encode_ordinary(text)

    same()
