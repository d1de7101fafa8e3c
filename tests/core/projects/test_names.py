from uuid import UUID

import pytest

from backbrief.core.projects.names import NamedProject, unique_names


def names(*paths):
    projects = [
        NamedProject(UUID(int=number << 100), "", *((None, [path]) if path.startswith(("/", ".")) else (path, [])))
        for number, path in enumerate(paths)
    ]
    return list(unique_names(projects).values())


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["example.com/acme/shop", "/srv/blog"], ["shop", "blog"]),
        (["example.com/acme/shop", "/srv/old/Shop"], ["shop", "old/Shop"]),
        (["example.com/acme/shop", "example.com/globex/shop", "/srv/shop"], ["acme/shop", "globex/shop", "srv/shop"]),
        (["/home/a/src/shop", "/home/b/src/shop", "/shop"], ["a/src/shop", "b/src/shop", "/shop"]),
        (["/", ".", "example.com/acme/."], ["/", "unnamed", "acme"]),
    ],
)
def test_a_project_has_the_shortest_name_that_no_other_has(paths, expected):
    assert names(*paths) == expected


def test_folders_that_differ_only_in_case_get_names_that_do_not():
    assert len({name.casefold() for name in names("/srv/shop", "/srv/Shop")}) == 2
