from importlib import import_module

import pytest


@pytest.mark.parametrize("name", ["wexp", "wexp.analysis", "wexp.data.reading"])
def test_a_package_has_the_names_that_it_lists_and_no_others(name):
    package = import_module(name)
    assert [getattr(package, each).__name__ for each in package.__all__] == package.__all__
    with pytest.raises(AttributeError, match=f"module '{name}' has no attribute 'trian'"):
        _ = package.trian
