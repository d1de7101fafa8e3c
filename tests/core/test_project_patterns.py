import os
from pathlib import Path

import pytest

from backbrief.settings import load_settings

_SHOP = ("shop", "github.com/acme/shop", "/Users/dev/work/acme-inc/shop/api")


@pytest.fixture
def covers(configure):
    def covers(key, *names):
        configure({"projects": {key: {"localOnly": True}}})
        return key in load_settings().config.rules_covering(names)

    return covers


@pytest.mark.parametrize(
    "key",
    [
        *("Shop", "sh*", " shop ", "*", "acme/shop", "acme/*", "acme-inc", "acme-inc/", "work/*", "**/acme-inc/**"),
        *("git@github.com:acme/shop.git", "git@github.com:Acme/*", "ssh://git@github.com:22/acme/shop"),
        *("https://github.com/acme/shop", "https://www.github.com/acme/shop.git/", "https://github.com"),
        *("https://github.com/acme/shop/tree/main/api", "github.com/acme/shop.git", "github.com:acme/shop"),
        *("/Users/dev/work", "/users/dev/work/*", "/Users/dev//other/../work/", "file:///Users/dev/work"),
        *("~/work/*", "~/work/*/shop", "$HOME/work/*", "${HOME}/work", "%USERPROFILE%\\work", "~"),
    ],
)
def test_a_rule_matches_as_people_write_it(covers, key):
    assert covers(key, *_SHOP)


@pytest.mark.parametrize(
    "key",
    [
        *("sho", "hop", "acme/sho", "cme/shop", "other/shop", "git@github.com:acme/shop-two.git", "[s]hip"),
        *("https://gitlab.com/acme/shop", "/Users/dev/wor", "/work", "~/acme-inc", "~/workshop/*", "./work"),
    ],
)
def test_a_rule_covers_no_mere_likeness(covers, key):
    assert not covers(key, *_SHOP)


@pytest.mark.parametrize("home", ["/home/dev", "/root", "C:\\Users\\Dev", "/mnt/c/Users/dev", "~"])
def test_a_tilde_is_the_home_on_any_machine(covers, home):
    assert covers("~/work/*", f"{home}/work/shop")


def test_a_bracket_is_part_of_a_name_or_a_character_class(covers):
    assert covers("~/[Client] Acme", f"{Path.home()}/[Client] Acme/site")
    assert covers("shop[12]", "shop2")


def test_a_relative_folder_is_beside_the_config_file(covers):
    assert covers("./clients/*", str(load_settings().config_path.with_name("clients") / "acme"))
    assert covers("../clients", str(load_settings().home.with_name("clients") / "acme"))


def test_a_variable_is_filled_in(covers, monkeypatch):
    monkeypatch.setenv("CLIENTS", "/srv/clients")

    assert covers("$CLIENTS/*", "/srv/clients/acme")


def test_symbolic_links_in_a_rule_are_followed(covers, tmp_path):
    for name in ("disk", "elsewhere"):
        (tmp_path / name).mkdir()
    (Path.home() / "clients").symlink_to(tmp_path / "disk")
    (tmp_path / "disk" / "bank").symlink_to(tmp_path / "elsewhere")

    for folder in (tmp_path / "disk" / "since-deleted", tmp_path / "elsewhere" / "api"):
        assert covers("~/clients/*", os.path.realpath(folder))
    assert not covers("~/clients/*", str(tmp_path / "other"))


def test_a_rule_holds_however_an_accent_is_encoded(covers):
    assert covers("caf\u00e9", "cafe\u0301")


def test_only_a_star_covers_a_session_with_no_folder(covers):
    assert (covers("*", None), covers("shop", None), covers("~", None)) == (True, False, False)
