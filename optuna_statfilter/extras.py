"""Name the install command when an optional dependency is missing."""

from __future__ import annotations

from importlib.util import find_spec


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        package = module.replace("_", "-")
        raise ImportError(
            f"This needs {package}. Install it with: pip install {package} "
            f"(or, in a clone of optuna-statfilter: pip install '.[{extra}]')"
        )
