import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asmlip.io import list_folders, read_list, tidy_name

SPELLINGS = [
    "Zoë Lee",
    "Zoe\u0308\u00a0Lee",
    "Zoë \u202f\u3000Lee\u00a0",
    "\u202aZoë\tLee\u202c",
    "\ufeffZo\u00adë Lee\u200b",
    "Zoe\u200d\u0308 \u200c Lee\u2060",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_names_that_look_the_same_are_the_same(spelling):
    assert tidy_name(spelling) == "Zoë Lee"


@pytest.mark.parametrize("name", ["علی\u200cرضا", "രാമന്\u200d", "👩\u200d🔬", "zoë", "007", "Ｚ²"])
def test_what_belongs_to_the_spelling_is_kept(name):
    assert tidy_name(name) == name


def test_a_joiner_that_joins_nothing_is_dropped():
    assert tidy_name("\u200cعلی\u200c رضا\u200c") == "علی رضا"


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text("e\u0308 \u00a0\u200b\u200c\u200d\u180eعन👩"))
def test_tidying_twice_changes_nothing(text):
    assert tidy_name(tidy_name(text)) == tidy_name(text)


def test_lists_and_folders_give_one_speaker_and_word_but_keep_their_clips_apart(tmp_path):
    lines = ["path,\u200bspeaker,word"]
    for spelling in SPELLINGS[:3]:
        (tmp_path / spelling / spelling).mkdir(parents=True)
        (tmp_path / spelling / spelling / "1.mp4").touch()
        lines.append(f"{spelling}/{spelling}/1.mp4,{spelling},{spelling}")
    (tmp_path / "list.csv").write_text("\n".join(lines), encoding="utf-8")
    for rows in (read_list(tmp_path / "list.csv"), list_folders(tmp_path)):
        assert {(row.speaker, row.word) for row in rows} == {("Zoë Lee", "Zoë Lee")}
        assert len({row.id for row in rows}) == 3
