import pytest

from fedrobust.public.address import Address
from fedrobust.public.errors import InputError


@pytest.mark.parametrize("text", ["hub.example.org:9092", "127.0.0.1:0", "[::1]:443"])
def test_an_address_prints_as_it_was_written(text):
    assert str(Address.parse(text)) == str(Address.parse(f"https://{text}/")) == text


@pytest.mark.parametrize("text", ["hub", "hub:", ":1", "hub:65536", "http://hub:1", "a@hub:1", "hub:1/path", "hub:1\n"])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        Address.parse(text)
