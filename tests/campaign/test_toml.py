import pytest

from almoner.campaign.file.toml import load_toml
from almoner.errors import InputError

PARTS = {"bare": "a." * 20_000 + "a", "quoted": "'a' . \"#\" . " * 5_000 + "a"}


@pytest.mark.parametrize("parts", PARTS)
@pytest.mark.parametrize("line", ["%s = 1", "[%s]", "x = { %s = 1 }"])
def test_a_key_of_thousands_of_parts_is_refused_unparsed(tmp_path, parts, line):
    (path := tmp_path / "c.toml").write_text("note = '''it's\n\"'''\n" + line % PARTS[parts])
    with pytest.raises(InputError, match="line 3 has a key of over 32 dotted parts"):
        load_toml(path)


def test_too_many_tables_are_refused_unparsed(tmp_path):
    (path := tmp_path / "c.toml").write_text("".join(f"k{n}{'.a' * 30}=1\n" for n in range(14_000)))
    with pytest.raises(InputError, match="over 400,000 dots"):
        load_toml(path)


def test_dots_in_text_comments_and_numbers_are_no_key(tmp_path):
    dots = "a." * 99
    text = f'# {dots}\n"{dots}" = """\\"\n{dots}"""\nshares = {[0.5] * 99}\n'
    (path := tmp_path / "c.toml").write_text(text)
    assert load_toml(path).value == {dots: f'"\n{dots}', "shares": [0.5] * 99}
