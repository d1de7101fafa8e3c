import pytest

from backbrief.core.projects.folders import folder_key, is_shared, main_folder


@pytest.mark.parametrize(
    ("folder", "main"),
    [
        ("/srv/shop/.worktrees/team/fix", "/srv/shop"),
        ("/srv/shop/.claude/worktrees/fix/src", "/srv/shop"),
        ("/srv/shop.worktrees/fix", "/srv/shop"),
        ("/srv/shop__worktrees/fix/deep/down", "/srv/shop"),
        ("/srv/shop-worktrees/fix", "/srv/shop"),
        ("/Users/dev/conductor/workspaces/shop/oslo/web", "/Users/dev/conductor/workspaces/shop"),
        ("/home/dev/.cursor/worktrees/shop/k3x", "/home/dev/.cursor/worktrees/shop"),
        ("/home/dev/.claude-worktrees/shop/calm-otter", "/home/dev/.claude-worktrees/shop"),
        ("C:/Users/dev/.codex/worktrees/1f2e/shop/src", "C:/Users/dev/.codex/worktrees/1f2e/shop"),
        ("/home/dev/worktrees/github.com/acme/shop/fix", "/home/dev/worktrees/github.com/acme/shop"),
    ],
)
def test_a_worktree_is_known_by_its_layout(folder, main):
    assert (main_folder(folder), main_folder(main)) == (main, main)


@pytest.mark.parametrize(
    "folder", ["/srv/worktrees/shop", "/srv/shop-worktrees", "/home/dev/.claude-squad/worktrees/dev/fix_18a", "/"]
)
def test_any_other_folder_stands_for_itself(folder):
    assert main_folder(folder) == folder


@pytest.mark.parametrize(
    "spellings",
    [
        ("D:/Work/Shop", "D:/work/SHOP", "/mnt/d/work/shop", "/cygdrive/d/Work/Shop", "D:/Work/Shop.worktrees/x"),
        ("C:/Users/Dev/shop", "/c/Users/dev/Shop"),
        ("//Server/Share/shop", "//server/share/Shop"),
        ("//wsl.localhost/Ubuntu/home/dev/shop", "//wsl$/Ubuntu/home/dev/shop", "/home/dev/shop"),
        ("/home/dev/.codex/worktrees/1f2e/shop", "/home/dev/.codex/worktrees/9c/shop", "/home/dev/worktrees/shop/x"),
    ],
)
def test_spellings_of_one_folder_have_one_key(spellings):
    assert len(set(map(folder_key, spellings))) == 1


@pytest.mark.parametrize("pair", [("/srv/Shop", "/srv/shop"), ("/mnt/data/Shop", "/mnt/data/shop"), ("C:/a", "D:/a")])
def test_other_folders_keep_apart(pair):
    assert len(set(map(folder_key, pair))) == 2


def test_homes_and_top_level_folders_are_shared():
    assert all(map(is_shared, ["/", "/tmp", "/workspace", "/home/dev", "/root", "c:/users/dev"]))
    assert not any(map(is_shared, ["/home/dev/shop", "/srv/shop"]))
